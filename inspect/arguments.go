package inspect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

func meansPods(word string) bool  { return word == "pod" || word == "pods" || word == "po" }
func meansNodes(word string) bool { return word == "node" || word == "nodes" || word == "no" }

// read checks the selector, and reads nodes as kubectl prints and takes them: NAME, node/NAME, or a list after the word nodes.
// The word pods asks for containers, as it would of `kubectl top`.
func (o TopOptions) read() (TopOptions, error) {
	if _, err := labels.Parse(o.Selector); err != nil {
		return o, fmt.Errorf("the selector %.253q is not of labels, as pool=training is: %w", o.Selector, err)
	}
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(o.Nodes, " "), ",", " ")))
	switch {
	case len(words) == 0 && len(o.Nodes) > 0:
		return o, errors.New("a node's name is empty")
	case len(words) == 0:
	case meansNodes(words[0]):
		words = words[1:]
	case meansPods(words[0]) && len(words) == 1:
		words, o.Containers = nil, true
	}
	for i, word := range words {
		kind, name, qualified := strings.Cut(word, "/")
		if qualified && meansNodes(kind) {
			words[i] = name
		}
		if meansPods(kind) || len(validation.IsDNS1123Subdomain(words[i])) > 0 {
			return o, fmt.Errorf("%.253q cannot be a node: give names of nodes, or for one pod run `gpushare explain`", word)
		}
	}
	slices.Sort(words)
	o.Nodes = slices.Compact(words)
	return o, nil
}

// splitReference reads NAME, NAMESPACE/NAME as `gpushare top` prints it, or pod/NAME as kubectl does.
func splitReference(reference, own string) (namespace, name string, err error) {
	namespace, name, qualified := strings.Cut(strings.ToLower(strings.TrimSpace(reference)), "/")
	if !qualified {
		namespace, name = own, namespace
	} else if meansPods(namespace) {
		namespace = own
	}
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", "", fmt.Errorf("%.64q in namespace %.64q cannot be a pod: give NAME or NAMESPACE/NAME", name, namespace)
	}
	return namespace, name, nil
}
