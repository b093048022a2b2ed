package inspect

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"gpushare.io/gpushare/api"
)

const (
	maxDetailedNodes = 8
	maxWaitingShown  = 5
	// gaugeWidth is a bar and its figures.
	gaugeWidth  = barWidth + 1 + len("1600/1600")
	gaugesWidth = 2 * (2 + gaugeWidth)
)

func (o *Overview) layOut(p *page) {
	p.wrap("", o.headline())
	if len(o.Nodes) > 0 {
		p.line("")
		t := table{p, min(max(o.longestName(), minWidth-gaugesWidth), p.room-gaugesWidth)}
		t.columns("NODE, GPU, POD", "SHARES USED/BOOKED", "GiB USED/BOOKED")
		for _, node := range o.Nodes {
			o.layOutNode(t, node)
		}
		p.line("")
		p.line(fmt.Sprintf("%s used  %s booked  %s used beyond the booking  %s free", markUsed, markIdle, markBorrowed, markFree))
	}
	if o.brief {
		p.line("To see GPUs and containers, name nodes or add --containers.")
	}
	o.layOutWaiting(p)
	p.paragraphs(o.Notes)
}

func (o *Overview) headline() string {
	t := o.Totals
	where := count(t.GPUs, "GPU") + " of " + count(t.Nodes, "node")
	switch {
	case t.Nodes == 0 && o.Namespace != "":
		return "No pod of namespace " + o.Namespace + " holds a share."
	case t.Nodes == 0:
		return "No node in view has GPUs from gpushare. `gpushare doctor` can say why."
	case o.Namespace != "":
		return fmt.Sprintf("Namespace %s: %s with %s on %s", o.Namespace, count(t.Pods, "pod"), count(t.Booked.Shares, "share"), where)
	}
	return fmt.Sprintf("%s on %s: %d of %d shares booked", count(t.Pods, "pod"), where, t.Booked.Shares, t.Capacity.Shares)
}

func (o *Overview) layOutNode(p table, node Node) {
	if o.Namespace != "" || len(node.GPUs) == 0 {
		p.line(node.Name) // A sum over some of its cards would mislead.
	} else {
		used, booked := &Amount{}, &Amount{}
		for _, gpu := range node.GPUs {
			used, booked = sumIfKnown(used, gpu.Used), sumIfKnown(booked, gpu.Booked)
		}
		p.row(node.Name, used, booked, node.capacity(), markFree)
	}
	for _, problem := range node.Problems {
		p.wrap("  ! ", problem)
	}
	if o.brief {
		return
	}
	for _, gpu := range node.GPUs {
		whole := Amount{api.WholeGPU, gpu.Memory}
		name := "  " + gpu.shortName()
		if gpu.Fault != "" {
			name = "! " + gpu.shortName()
		}
		p.row(name, gpu.Used, gpu.Booked, whole, markFree)
		for _, c := range gpu.Containers {
			p.row(o.nameOf(c), c.Used, &c.Booked, whole, " ")
			if c.Denied > 0 {
				p.line("      ! refused memory " + count(c.Denied, "time"))
			}
		}
	}
}

func (o *Overview) nameOf(c Container) string {
	name := c.Pod
	if o.Namespace == "" {
		name = c.Namespace + "/" + name
	}
	if !c.alone {
		name += " (" + c.Name + ")"
	}
	return "    " + name
}

func (o *Overview) longestName() (longest int) {
	for _, node := range o.Nodes {
		longest = max(longest, len(node.Name))
		if o.brief {
			continue
		}
		for _, gpu := range node.GPUs {
			longest = max(longest, len("  "+gpu.shortName()))
			for _, c := range gpu.Containers {
				longest = max(longest, len(o.nameOf(c)))
			}
		}
	}
	return longest
}

func (c Card) shortName() string {
	model := strings.TrimPrefix(c.Model, "NVIDIA ")
	if c.Index == nil {
		return fmt.Sprintf("%.12s %s", c.UUID, model)
	}
	return fmt.Sprintf("GPU %d %s", *c.Index, model)
}

func sumIfKnown(a, b *Amount) *Amount {
	if a == nil || b == nil {
		return nil
	}
	return new(a.plus(*b))
}

// table is a page with a column of names, and two of gauges.
type table struct {
	*page
	nameWidth int
}

func (p table) row(name string, used, booked *Amount, whole Amount, rest string) {
	if booked == nil {
		rest = " " // Nobody knows what is free.
	}
	u, b := cmp.Or(used, &Amount{}), cmp.Or(booked, &Amount{})
	known := func(known bool, figure string) string {
		if known {
			return figure
		}
		return "?"
	}
	gauge := func(bar, used, booked string) string { return fmt.Sprintf("%s %4s/%-4s", bar, used, booked) }
	p.columns(name,
		gauge(bar(int64(u.Shares), int64(b.Shares), int64(whole.Shares), rest), known(used != nil, fmt.Sprint(u.Shares)), known(booked != nil, fmt.Sprint(b.Shares))),
		gauge(bar(u.Memory, b.Memory, whole.Memory, rest), known(used != nil, gibibytes(u.Memory)), known(booked != nil && whole.Memory+b.Memory > 0, gibibytes(b.Memory))))
}

func (p table) columns(name, compute, memory string) {
	p.line(fmt.Sprintf("%-*s  %-*s  %s", p.nameWidth, shorten(name, p.nameWidth), gaugeWidth, compute, memory))
}

func (o *Overview) layOutWaiting(p *page) {
	if len(o.Waiting) == 0 {
		return
	}
	p.line("")
	p.line(count(len(o.Waiting), "pod") + " waiting; `gpushare explain NAMESPACE/POD` says why:")
	for _, w := range o.Waiting[:min(len(o.Waiting), maxWaitingShown)] {
		p.wrap("  ", fmt.Sprintf("%s/%s for %s, %s", w.Namespace, w.Pod, count(w.Shares, "share"), duration.HumanDuration(o.Time.Sub(w.Since))))
	}
	if more := len(o.Waiting) - maxWaitingShown; more > 0 {
		p.line(fmt.Sprintf("  and %d newer", more))
	}
}
