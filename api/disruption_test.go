package api_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/api"
)

func TestDoNotDisrupt(t *testing.T) {
	for _, test := range []struct {
		key, value string
		want       bool
	}{
		{"karpenter.sh/do-not-disrupt", "true", true},
		{"karpenter.sh/do-not-disrupt", "30m", true},
		{"karpenter.sh/do-not-disrupt", "false", false},
		{"cluster-autoscaler.kubernetes.io/safe-to-evict", "False", true},
		{"cluster-autoscaler.kubernetes.io/safe-to-evict", "true", false},
		{"descheduler.alpha.kubernetes.io/prefer-no-eviction", "", true},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: pairs{test.key: test.value}}}
		if got := api.DoNotDisrupt(pod); got != test.want {
			t.Errorf("%s: %q gives %v", test.key, test.value, got)
		}
	}
}
