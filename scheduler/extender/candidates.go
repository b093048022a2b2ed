package extender

import (
	"slices"

	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

// candidates are nodes, sorted by what they say to a pod before their cards are looked at.
type candidates struct {
	open, discouraged []*placement.Node
	refusing          map[error][]string
}

// usable returns the nodes whose cards decide. It may share memory with open.
func (c candidates) usable() []*placement.Node { return append(c.open, c.discouraged...) }

// sortOut's result lasts until its next call.
func (e *Extender) sortOut(pod *book.Pod, names []string) candidates {
	e.scratch = slices.Grow(e.scratch[:0], len(names))
	nodes := candidates{open: e.scratch, refusing: map[error][]string{}}
	for _, name := range names {
		node := e.Book.Node(name)
		switch err := node.Refuses(pod); {
		case err != nil:
			nodes.refusing[err] = append(nodes.refusing[err], name)
		case node.Discourages(pod):
			nodes.discouraged = append(nodes.discouraged, node.Node)
		default:
			nodes.open = append(nodes.open, node.Node)
		}
	}
	return nodes
}

// known returns those of the named nodes that are in the book.
func (e *Extender) known(names []string) []*placement.Node {
	nodes := make([]*placement.Node, 0, len(names))
	for _, name := range names {
		if node := e.Book.Node(name); node != nil {
			nodes = append(nodes, node.Node)
		}
	}
	return nodes
}

func namesOf(nodes []*placement.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name()
	}
	return names
}
