// Kubernetes creates, lists and watches objects through the fake clientset.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	_ "k8s.io/apiserver/pkg/registry/rest/resttest"
	"k8s.io/client-go/kubernetes/fake"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func pod(name, tier, memory string) *corev1.Pod {
	limits := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"tier": tier}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "main", Resources: corev1.ResourceRequirements{Limits: limits}},
		}},
	}
}

func main() {
	ctx := context.Background()
	pods := fake.NewClientset().CoreV1().Pods("colony")
	watcher := must(pods.Watch(ctx, metav1.ListOptions{}))
	defer watcher.Stop()

	for _, p := range []*corev1.Pod{pod("a", "web", "1536Mi"), pod("b", "db", "2G"), pod("c", "web", "512Mi")} {
		must(pods.Create(ctx, p, metav1.CreateOptions{}))
	}
	_, err := pods.Create(ctx, pod("a", "web", "1"), metav1.CreateOptions{})
	fmt.Println(err)

	var names []string
	var total resource.Quantity
	for _, p := range must(pods.List(ctx, metav1.ListOptions{LabelSelector: "tier in (web)"})).Items {
		names = append(names, p.Name)
		total.Add(*p.Spec.Containers[0].Resources.Limits.Memory())
	}
	slices.Sort(names)
	fmt.Println(names, total.String())

	if err := pods.Delete(ctx, "b", metav1.DeleteOptions{}); err != nil {
		log.Fatal(err)
	}
	for range 4 {
		event := <-watcher.ResultChan()
		fmt.Println(event.Type, event.Object.(*corev1.Pod).Name)
	}
}
