//go:build e2e

package soak

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"gpushare.io/gpushare/test/cluster"
)

const (
	stateDir = "/var/lib/gpushare"
	// stateDisk is the size of the tmpfs that each node has there, in its own mount namespace.
	stateDisk = 32 << 20
)

// fault breaks something, and mends what nothing in the cluster would.
type fault struct {
	name  string
	cause func(context.Context, *cluster.Cluster, strike) error
}

// strike is one use of a fault.
type strike struct {
	fault
	node   int
	outage time.Duration
}

// faultsAround leave gpushare's own processes alive.
func faultsAround() []fault {
	onNode := func(service string) fault {
		return fault{service + " killed", func(ctx context.Context, c *cluster.Cluster, s strike) error {
			return killService(ctx, c.Nodes[s.node].Machine, service, s.outage)
		}}
	}
	return []fault{
		onNode("kubelet"),
		onNode("containerd"),
		{"API server killed", func(ctx context.Context, c *cluster.Cluster, s strike) error {
			return killService(ctx, c.ControlPlane, "kube-apiserver", s.outage)
		}},
		{"state disk filled", func(_ context.Context, c *cluster.Cluster, s strike) error {
			return fillStateDisk(c.Nodes[s.node], s.outage, func() error { return nil })
		}},
	}
}

func allFaults() []fault {
	return append(faultsAround(),
		fault{"agent killed", func(ctx context.Context, c *cluster.Cluster, s strike) error {
			return killProgram(ctx, "gpushare-agent", c.Nodes[s.node])
		}},
		fault{"agent killed on a full state disk", func(ctx context.Context, c *cluster.Cluster, s strike) error {
			return fillStateDisk(c.Nodes[s.node], s.outage, func() error { return killProgram(ctx, "gpushare-agent", c.Nodes[s.node]) })
		}},
		fault{"guard killed", func(ctx context.Context, c *cluster.Cluster, s strike) error {
			return killProgram(ctx, "gpushare-guard", c.Nodes[s.node])
		}},
		fault{"every scheduler killed", func(ctx context.Context, c *cluster.Cluster, _ strike) error {
			return killProgram(ctx, "gpushare-scheduler", c.Nodes...)
		}},
	)
}

func killService(ctx context.Context, machine *cluster.Machine, service string, outage time.Duration) error {
	if err := machine.KillService(ctx, service); err != nil {
		return err
	}
	time.Sleep(outage)
	return machine.StartService(service)
}

// killProgram waits for a victim, since an earlier fault may have left none.
func killProgram(ctx context.Context, program string, nodes ...*cluster.Node) error {
	return cluster.Await(ctx, program+" to kill", func(ctx context.Context) error {
		outcome := errors.New("none runs")
		for _, node := range nodes {
			if pids := pidsOf(node, program); len(pids) > 0 {
				if err := node.Signal(ctx, "KILL", pids...); err != nil {
					return err
				}
				outcome = nil
			}
		}
		return outcome
	})
}

func mountStateDisk(ctx context.Context, node *cluster.Node) error {
	_, err := node.Run(ctx, "sh", "-c", fmt.Sprintf(`mkdir "$0" && mount -t tmpfs -o size=%d,mode=700 tmpfs "$0"`, stateDisk), stateDir)
	return err
}

// fillStateDisk keeps the disk full, although pods that leave make room, for the outage and long enough for an agent to start.
func fillStateDisk(node *cluster.Node, outage time.Duration, meanwhile func() error) (err error) {
	file, err := os.Create(node.Path(stateDir + "/filler"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	tooMuch := make([]byte, stateDisk+1)
	fill := func() error {
		if _, err := file.Write(tooMuch); !errors.Is(err, syscall.ENOSPC) {
			return errors.Join(errors.New("the state disk did not fill"), err)
		}
		return nil
	}
	err = errors.Join(fill(), meanwhile())
	for end := time.Now().Add(outage + 3*time.Second); err == nil && time.Now().Before(end); err = fill() {
		time.Sleep(10 * time.Millisecond)
	}
	return err
}
