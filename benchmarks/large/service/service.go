// Package service stands for one part of a Kubernetes controller. The benchmark makes copies of it.
package service

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"large/core"
)

// Publish stores the revision in a config map.
func Publish(ctx context.Context, client kubernetes.Interface) (*corev1.ConfigMap, error) {
	config := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "build"},
		Data:       map[string]string{"revision": core.Revision()},
	}
	return client.CoreV1().ConfigMaps("default").Create(ctx, config, metav1.CreateOptions{})
}
