package inspect

import (
	"context"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"gpushare.io/gpushare/api"
)

// draNodes finds none in a cluster that lacks the API, which was v1beta1 in Kubernetes 1.32 and 1.33.
func (c *Client) draNodes(ctx context.Context) (map[string]bool, error) {
	type offer struct {
		node    string
		devices int
	}
	options := metav1.ListOptions{FieldSelector: "spec.driver=gpu.nvidia.com"}
	offers, err := listAll(ctx, c.kube.ResourceV1().ResourceSlices().List, options, func(slice *resourcev1.ResourceSlice) offer {
		return offer{ptr.Deref(slice.Spec.NodeName, ""), len(slice.Spec.Devices)}
	})
	if apierrors.IsNotFound(err) {
		offers, err = listAll(ctx, c.kube.ResourceV1beta1().ResourceSlices().List, options, func(slice *resourcev1beta1.ResourceSlice) offer {
			return offer{slice.Spec.NodeName, len(slice.Spec.Devices)}
		})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	nodes := map[string]bool{}
	for _, o := range offers {
		nodes[o.node] = nodes[o.node] || o.devices > 0
	}
	return nodes, nil
}

// rivalOn names what else gives out a node's GPUs, if anything does.
func (s *survey) rivalOn(m machine) string {
	if m.rival || slices.ContainsFunc(m.Inventory.Cards, rivalled) {
		return "Another device plugin"
	} else if s.draNodes[m.Name] {
		return "NVIDIA's DRA driver"
	}
	return ""
}

// rivalled is true too of a card that a pod still holds after the other plugin has gone.
func rivalled(card api.Card) bool { return strings.Contains(card.Fault, string(api.ResourceGPU)) }

func checkRivals(s *survey, f *findings) {
	const fix = "Take it and its pods off those nodes (GPU Operator: devicePlugin.enabled=false), or keep gpushare off them with agent.nodeSelector."
	for _, m := range s.machines {
		switch rival := s.rivalOn(m); {
		case rival == "" && s.draErr != nil:
			f.add(Unknown, "No other device plugin gives out the GPUs, but NVIDIA's DRA driver might: "+s.draErr.Error(), askForRights, m.Name)
		case rival == "":
			f.ok("Nothing else gives out the GPUs", m.Name)
		case len(m.Inventory.Cards) > 0:
			f.add(Failure, rival+" gives out the same GPUs as gpushare", fix, m.Name)
		case s.installed():
			f.ok(rival+" has nodes of its own", m.Name)
		default:
			f.add(Warning, rival+" gives out the GPUs, and gpushare cannot have them too", fix, m.Name)
		}
	}
}
