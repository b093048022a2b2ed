//go:build e2e

package bench

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

func localShell(rounds int) shell { return shell{rounds, []string{"PATH=" + os.Getenv("PATH")}} }

// BenchmarkCommandsRun times `gpushare run` of a program that ends at once, on an idle machine and on a busy one.
// The baseline is the start of gpushare itself.
func BenchmarkCommandsRun(b *testing.B) {
	sh, driver := localShell(11), simdriver.New(b, 1)
	run := fmt.Sprintf("%srun --simulated-driver %s --state-dir %s --share 2 -- ", gpushare, driver.Root, b.TempDir())
	sh.time(b, "baseline-help", gpushare+"--help", "Usage:")
	sh.time(b, "alone", run+"printenv", api.EnvShare+"=2")
	for range 40 {
		words := strings.Fields(run + driver.Program + " -")
		simdriver.StartCommand(b, exec.Command(words[0], words[1:]...)).Expect("alloc 1Gi", "ok")
	}
	sh.time(b, "beside-40-others", run+"printenv", api.EnvShare+"=2")
}

// BenchmarkCommandsProgress times `gpushare progress` on logs with the metric in every line, beside grep.
func BenchmarkCommandsProgress(b *testing.B) {
	for _, lines := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint(lines, "-lines"), func(b *testing.B) {
			log := writeLines(b, "", lines, func(out io.Writer, i int) {
				fmt.Fprintf(out, "Epoch 3 [%7d/9000000] - 4.00it/s - lr: 3.0e-04 - grad_norm: 1.2345 - accuracy: 0.9123 - train_loss: %d.5\n", i, lines-i)
			})
			sh := localShell(3)
			sh.time(b, "baseline-grep", `grep -o train_loss:.[0-9.]* `+log, " 1.5")
			sh.time(b, "found", gpushare+"progress --metric train_loss "+log, " 1.5")
			sh.time(b, "not-found", gpushare+"progress --metric reward "+log, "Metrics seen")
		})
	}
}

// BenchmarkCommandsSimulate times each simulation on a few nodes, and on the most nodes or jobs that it takes.
// Those of gangs and training include their own baseline policies.
func BenchmarkCommandsSimulate(b *testing.B) {
	for _, size := range []struct{ nodes, jobs, trainingGPUs, rounds int }{{8, 20, 4, 5}, {5000, 1000, 200, 1}} {
		b.Run(fmt.Sprint(size.nodes, "-nodes"), func(b *testing.B) {
			sh, count := localShell(size.rounds), 6*size.nodes
			packing := fmt.Sprintf("%ssimulate packing --nodes %s --pods %s", gpushare, writeNodes(b, size.nodes), writePods(b, count))
			sh.time(b, "baseline-best-fit", packing+" --policy best-fit", fmt.Sprint(count, " pods"))
			sh.time(b, "packing", packing, fmt.Sprint(count, " pods"))
			sh.time(b, fmt.Sprint("gangs-", size.jobs, "-jobs"),
				fmt.Sprintf("%ssimulate gangs --nodes %d --jobs %s", gpushare, size.nodes, writeJobs(b, size.jobs)), "FIRST-COME")
			sh.time(b, fmt.Sprint("training-", size.jobs, "-jobs"),
				fmt.Sprintf("%ssimulate training --seeds 1 --gpus %d --jobs %d --curves %s", gpushare, size.trainingGPUs, size.jobs, writeCurves(b)), "specon")
		})
	}
	localShell(1).time(b, "400-full-nodes/gangs-2400-jobs", gpushare+"simulate gangs --nodes 400 --jobs "+writeJobs(b, 2400), "FIRST-COME")
}

func writeNodes(b *testing.B, count int) string {
	nodes := traceNodes(count)
	return writeLines(b, "sn,cpu_milli,memory_mib,gpu,model\n", count, func(out io.Writer, i int) {
		node := book.NodeOf(nodes[i].Object())
		cards := node.Inventory.Cards
		fmt.Fprintf(out, "%s,%d,%d,%d,%s\n", node.Name, node.Allocatable.CPU, node.Allocatable.Memory>>20, len(cards), cards[0].Model)
	})
}

func writePods(b *testing.B, count int) string {
	pods := tracePods(count)
	return writeLines(b, "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n", count, func(out io.Writer, i int) {
		pod := pods[i].Object()
		resources := pod.Spec.Containers[0].Resources
		share := resources.Limits.Name(api.ResourceShare, "").Value()
		fmt.Fprintf(out, "%s,%d,%d,%d,%d\n", pod.Name, resources.Requests.Cpu().MilliValue(), resources.Requests.Name(corev1.ResourceMemory, "").Value()>>20,
			max(share/api.WholeGPU, 1), 10*min(share, api.WholeGPU))
	})
}

// writeJobs spreads jobs of 1 to 16 GPUs over three hours. Six for each node keep the cluster nearly full.
func writeJobs(b *testing.B, count int) string {
	random, start := rand.New(rand.NewPCG(1, 1)), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	return writeLines(b, "timestamp,duration,num_gpus\n", count, func(out io.Writer, i int) {
		submitted := start.Add(3 * time.Hour * time.Duration(i) / time.Duration(count))
		fmt.Fprintf(out, "%s,%d,%d\n", submitted.Format(time.DateTime), 600+random.IntN(3600), 1<<random.IntN(5))
	})
}

func writeCurves(b *testing.B) string {
	const apps, epochs = 4, 50
	return writeLines(b, "app,batch_size,epoch,metric,epoch_seconds_1gpu\n", apps*epochs, func(out io.Writer, i int) {
		app, epoch := i/epochs, i%epochs
		fmt.Fprintf(out, "app%d,128,%d,%.4f,%d\n", app, epoch, 1-1/float64(epoch+2), 5<<app)
	})
}

// writeLines returns the path of a new file.
func writeLines(b *testing.B, header string, count int, line func(out io.Writer, i int)) string {
	b.Helper()
	text, path := bytes.NewBufferString(header), filepath.Join(b.TempDir(), "input")
	for i := range count {
		line(text, i)
	}
	must.Succeed(b, os.WriteFile(path, text.Bytes(), 0o600))
	return path
}
