package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/simulate/live"
	"gpushare.io/gpushare/scheduler/simulate/packing"
	"gpushare.io/gpushare/scheduler/simulate/report"
)

type packingFlags struct {
	experiment       packing.Experiment
	nodes, pods      string
	load             string
	policies         []string
	placements, plot string
	format           report.Format
	cluster          *kubeconfig
}

func newSimulatePackingCommand() *cobra.Command {
	var f packingFlags
	command := &cobra.Command{
		Use:   "packing",
		Short: "See how many pods fit on a set of nodes, and how much GPU capacity is left",
		Long: `Offer pods once each, in order, to the scheduler's own placement code, starting from empty GPUs.
Nodes and pods come from CSV files in the format of Alibaba's GPU trace. Whichever has no file
is read from the cluster that kubectl would use, where nothing is changed. That needs the right to list
all nodes and pods, and --namespace narrows the pods.

Either file may also have gpu_memory_mib. That and gpu_milli are for each GPU. The models in gpu_spec
are joined by "|", as are the cards in --placements, where a pod with no node was refused.`,
		Example: `  gpushare simulate packing --nodes nodes.csv --pods pods.csv --placements placements.csv
  gpushare simulate packing --nodes nodes.csv --pods pods.csv --load 130 --seeds 10 --policy all --plot packing.svg
  gpushare simulate packing --context production --load 130`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.nodes, "nodes", "", "CSV `file` with the columns sn,cpu_milli,memory_mib,gpu,model")
	flags.StringVar(&f.pods, "pods", "", "CSV `file` with the columns name,cpu_milli,memory_mib,num_gpu,gpu_milli and, optionally, gpu_spec")
	flags.StringSliceVar(&f.policies, "policy", []string{string(placement.Packing)}, "`policies` to compare: packing, best-fit, spread, or all")
	flags.StringVar(&f.load, "load", "", "shuffle the pods, then drop or copy some until they ask for this `percent` of GPU capacity")
	flags.IntVar(&f.experiment.Seeds, "seeds", 1, "with --load, how many shuffles to average")
	flags.Uint64Var(&f.experiment.FirstSeed, "first-seed", 1, "with --load, the seed of the first shuffle")
	flags.BoolVar(&f.experiment.StockCPUOnly, "stock-cpu-only", false, "place pods with no GPU as the default scheduler would")
	flags.VarP(&f.format, "output", "o", "how to print the result")
	flags.StringVar(&f.placements, "placements", "", "write pod,node,cards to this CSV `file`, for the first policy and seed")
	flags.StringVar(&f.plot, "plot", "", "draw unallocated capacity against load in this SVG `file`")
	f.cluster = addKubeconfigFlags(command)
	return command
}

func (f *packingFlags) run(command *cobra.Command) error {
	if err := cmp.Or(
		f.parsePolicies(),
		f.parseLoad(command),
		report.CheckOutput(f.placements, f.nodes, f.pods),
		report.CheckPlot(f.plot, f.nodes, f.pods, f.placements),
	); err != nil {
		return err
	}
	if err := f.readFiles(command); err != nil {
		return err
	}
	if err := f.readCluster(command); err != nil {
		return fmt.Errorf("without both --nodes and --pods the cluster is read, and that failed: %w", err)
	}
	result, err := simulate(command, f.format, f.experiment.Run)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteFile(f.placements, result.WritePlacements), report.WriteFile(f.plot, result.Plot().WriteSVG))
}

func (f *packingFlags) parsePolicies() error {
	if slices.ContainsFunc(f.policies, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), "all") }) {
		f.experiment.Policies = placement.Policies()
		return nil
	}
	for _, name := range f.policies {
		policy, err := placement.ParsePolicy(name)
		if err != nil {
			return fmt.Errorf("--policy: %w", err)
		}
		f.experiment.Policies = append(f.experiment.Policies, policy)
	}
	return nil
}

func (f *packingFlags) parseLoad(command *cobra.Command) error {
	if f.load == "" {
		if f.experiment.Seeds != 1 || command.Flags().Changed("first-seed") {
			return errors.New("seeds only matter when the pods are shuffled: add --load, such as --load 130")
		}
		return nil
	}
	load, err := strconv.Atoi(strings.Trim(f.load, " %"))
	if err != nil || load < 1 {
		return fmt.Errorf("--load: %.64q is not a whole percent of GPU capacity, such as 130", f.load)
	}
	f.experiment.Load = load
	return nil
}

func (f *packingFlags) readFiles(command *cobra.Command) (err error) {
	if f.nodes != "" {
		if f.experiment.Nodes, err = packing.ReadNodes(f.nodes); err != nil {
			return err
		}
	}
	var rounded int
	if f.pods != "" {
		f.experiment.Pods, rounded, err = packing.ReadPods(f.pods)
	}
	if err == nil && rounded > 0 {
		command.PrintErrf("A share is a whole percent, so the gpu_milli of %d pod(s) was rounded up to a multiple of 10.\n", rounded)
	}
	return err
}

func (f *packingFlags) readCluster(command *cobra.Command) error {
	if f.nodes != "" && f.pods != "" {
		return nil
	}
	config, err := f.cluster.restConfig()
	if err != nil {
		return err
	}
	// Pages are asked for one at a time, which is limit enough.
	config.QPS = -1
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	snapshot, err := live.Take(command.Context(), client)
	if err != nil {
		return err
	}
	if f.nodes == "" {
		f.experiment.Nodes = snapshot.Nodes()
	}
	if f.pods == "" {
		f.experiment.Pods = snapshot.Pods(f.cluster.overrides.Context.Namespace)
	}
	return nil
}
