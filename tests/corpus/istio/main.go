// Istio round-trips a mesh configuration and a gateway through JSON and protobuf.
package main

import (
	"encoding/json"
	"fmt"
	"log"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	mesh "istio.io/api/mesh/v1alpha1"
	networking "istio.io/client-go/pkg/apis/networking/v1"
)

const meshText = `{"ingressClass": "edge", "connectTimeout": "2.500s", "enableTracing": true,
	"defaultConfig": {"concurrency": 3, "proxyMetadata": {"b": "2", "a": "1"}},
	"outboundTrafficPolicy": {"mode": "ALLOW_ANY"}}`

const gatewayText = `{"metadata": {"name": "front"}, "spec": {"selector": {"istio": "ingress"},
	"servers": [{"port": {"number": 443, "name": "https", "protocol": "HTTPS"},
	"hosts": ["*.example.com"], "tls": {"mode": "SIMPLE", "credentialName": "site"}}]}}`

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func throughWire(message, blank proto.Message) {
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	check(err)
	check(proto.Unmarshal(wire, blank))
	fmt.Printf("%x %t\n", wire, proto.Equal(message, blank))
}

func main() {
	var config, again mesh.MeshConfig
	check(protojson.Unmarshal([]byte(meshText), &config))
	throughWire(&config, &mesh.MeshConfig{})
	text, err := protojson.Marshal(&config)
	check(err)
	check(protojson.Unmarshal(text, &again))
	fmt.Println(again.ConnectTimeout.AsDuration(), proto.Equal(&config, &again))

	var gateway networking.Gateway
	check(json.Unmarshal([]byte(gatewayText), &gateway))
	throughWire(&gateway.Spec, &(&networking.Gateway{}).Spec)
	text, err = json.Marshal(gateway.DeepCopy())
	check(err)
	fmt.Printf("%s\n", text)
}
