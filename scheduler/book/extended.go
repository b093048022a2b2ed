package book

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
)

// Extended is an amount of the extended resources that have nothing to do with cards, such as network adapters.
// It is nil for most pods.
type Extended map[corev1.ResourceName]int64

func extendedOf(resources corev1.ResourceList) Extended {
	var extended Extended
	for name, amount := range resources {
		if strings.Contains(string(name), "/") && !api.IsAgentResource(name) {
			if extended == nil {
				extended = Extended{}
			}
			extended[name] = amount.Value()
		}
	}
	return extended
}
