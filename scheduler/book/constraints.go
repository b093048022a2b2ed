package book

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"gpushare.io/gpushare/api"
)

// exclusiveOf names what no two pods on a node can both have: a host port, or an anti-affinity to their own like.
// Pods with different names may still conflict, which only kube-scheduler sees.
func exclusiveOf(pod *corev1.Pod) (names []string) {
	for container, lifetime := range api.Containers(&pod.Spec) {
		for _, port := range container.Ports {
			if port.HostPort != 0 && lifetime != api.Init {
				names = append(names, fmt.Sprint(cmp.Or(port.Protocol, corev1.ProtocolTCP), " ", cmp.Or(port.HostIP, "0.0.0.0"), " ", port.HostPort))
			}
		}
	}
	for _, term := range rulesOf(&pod.Spec).AntiAffinity {
		if term.TopologyKey == corev1.LabelHostname && len(term.Namespaces) == 0 && term.NamespaceSelector == nil && Selects(term, pod) {
			names = append(names, pod.Namespace+" "+metav1.FormatLabelSelector(term.LabelSelector))
		}
	}
	return names
}

// Selects reports whether the term matches the pod's labels.
func Selects(term corev1.PodAffinityTerm, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

// Rules are a pod's hard demands of a node that only kube-scheduler can judge.
type Rules struct {
	Affinity, AntiAffinity []corev1.PodAffinityTerm
	Spread                 []corev1.TopologySpreadConstraint
	// Claims names its claims for volumes and devices.
	Claims []string
}

// Rules is for a pod that has its Object.
func (p *Pod) Rules() Rules {
	rules := rulesOf(&p.Object.Spec)
	for _, volume := range p.Object.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			rules.Claims = append(rules.Claims, claim.ClaimName)
		} else if volume.Ephemeral != nil {
			rules.Claims = append(rules.Claims, ephemeral.VolumeClaimName(p.Object, &volume))
		}
	}
	for _, claim := range p.Object.Spec.ResourceClaims {
		rules.Claims = append(rules.Claims, ptr.Deref(claim.ResourceClaimName, p.Name+"-"+claim.Name))
	}
	return rules
}

func rulesOf(spec *corev1.PodSpec) (rules Rules) {
	if a := spec.Affinity; a != nil {
		rules.Affinity = ptr.Deref(a.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
		rules.AntiAffinity = ptr.Deref(a.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	}
	for _, spread := range spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule {
			rules.Spread = append(rules.Spread, spread)
		}
	}
	return rules
}

// Key is the same for equal rules, and empty if there are none.
func (r Rules) Key() string {
	var key strings.Builder
	for _, term := range r.Affinity {
		key.WriteString("with " + term.String())
	}
	for _, term := range r.AntiAffinity {
		key.WriteString("without " + term.String())
	}
	for _, spread := range r.Spread {
		key.WriteString(spread.String())
	}
	return key.String() + strings.Join(r.Claims, ",")
}
