package packing

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"gpushare.io/gpushare/scheduler/placement"
	"gpushare.io/gpushare/scheduler/simulate/report"
	"gpushare.io/gpushare/test/must"
)

var traces = flag.String("traces", "", "folder whose alibaba/ holds the CSV files of cluster-trace-gpu-v2023")

func readTrace(b *testing.B, list string) ([]Node, []Pod) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	folder := filepath.Join(*traces, "alibaba")
	if _, err := os.Stat(folder); *traces == "" || err != nil {
		b.Skipf("there is no trace at %q: give TRACES=DIR, as docs/performance.md describes", folder)
	}
	nodes, err := ReadNodes(filepath.Join(folder, "openb_node_list_gpu_node.csv"))
	must.Succeed(b, err)
	pods, _, err := ReadPods(filepath.Join(folder, "openb_pod_list_"+list+".csv"))
	must.Succeed(b, err)
	return nodes, pods
}

// BenchmarkPublished follows the protocol of Weng et al. (ATC 2023), and fails unless packing beats their FGD.
func BenchmarkPublished(b *testing.B) {
	table := report.Table{
		Title:  "Unallocated % at 100% / 130% load (multi-GPU pods placed), mean of seeds 1 to 10",
		Header: []string{"LIST", "PACKING", "BEST-FIT", "FGD, PUBLISHED", "PACKING, STOCK CPU-ONLY", "BEST-FIT, STOCK CPU-ONLY"},
	}
	for _, list := range []struct {
		name        string
		fgd, target [2]float64
	}{
		{"default", [2]float64{4.77, 4.61}, [2]float64{4.77, 4.0}},
		{"gpushare100", [2]float64{13.36, 13.10}, [2]float64{13.36, 13.10}},
		{"gpuspec33", [2]float64{12.16, 5.45}, [2]float64{12.16 / 2, 5.45}},
		{"multigpu50", [2]float64{2.91, 2.82}, [2]float64{2.91, 2.82}},
		{"cpu250", [2]float64{6.80, 6.59}, [2]float64{6.80, 6.59}},
	} {
		experiment := Experiment{Policies: []placement.Policy{placement.Packing, placement.BestFit}, Load: 130, Seeds: 10, FirstSeed: 1}
		experiment.Nodes, experiment.Pods = readTrace(b, list.name)
		own, err := experiment.Run(b.Context(), nil)
		must.Succeed(b, err)
		experiment.StockCPUOnly = true
		stock, err := experiment.Run(b.Context(), nil)
		must.Succeed(b, err)

		cell := func(f Figures) string {
			return fmt.Sprintf("%.2f / %.2f (%.1f)", *f.UnallocatedAt100, f.Unallocated, f.MultiGPUPlaced)
		}
		table.Rows = append(table.Rows, []string{
			list.name, cell(own.Results[0]), cell(own.Results[1]),
			fmt.Sprintf("%.2f / %.2f", list.fgd[0], list.fgd[1]), cell(stock.Results[0]), cell(stock.Results[1]),
		})
		if got := own.Results[0]; *got.UnallocatedAt100 >= list.target[0] || got.Unallocated >= list.target[1] {
			b.Errorf("%s: packing leaves %s, and must stay under %v", list.name, cell(got), list.target)
		}
	}
	must.Succeed(b, table.Write(os.Stdout))
}
