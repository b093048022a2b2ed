package gpucheck

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The variables that tests pass to stand-ins.
const (
	envSimGPU = "STANDIN_SIMGPU"
	envFault  = "STANDIN_FAULT"
)

// standIns speak as the real programs do, and use the simulated driver where those use CUDA.
var standIns = map[string]func(*standIn){
	"memory":       (*standIn).fill,
	"framework.py": (*standIn).fill,
	"holder":       (*standIn).hold,
	"overhead":     (*standIn).overhead,
	"nvidia-smi":   (*standIn).smi,
	"worker.py":    (*standIn).work,
}

// TestMain runs the test binary as a stand-in when it is called by one's name.
func TestMain(m *testing.M) {
	if play, ok := standIns[filepath.Base(os.Args[0])]; ok {
		play(newStandIn())
		return
	}
	os.Exit(m.Run())
}

type standIn struct {
	orders  *bufio.Scanner
	toGPU   io.Writer
	fromGPU *bufio.Scanner
	pid     int
	fault   string
}

func orDie[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func newStandIn() *standIn {
	gpu := exec.Command(os.Getenv(envSimGPU), "-")
	gpu.Stderr = os.Stderr
	s := &standIn{orders: bufio.NewScanner(os.Stdin), toGPU: orDie(gpu.StdinPipe()), fromGPU: bufio.NewScanner(orDie(gpu.StdoutPipe()))}
	err := gpu.Start()
	s.pid, s.fault = orDie(gpu, err).Process.Pid, os.Getenv(envFault)
	return s
}

func (s *standIn) gpu(command ...any) string {
	fmt.Fprintln(s.toGPU, command...)
	if !s.fromGPU.Scan() {
		log.Fatal("simgpu ended")
	}
	return s.fromGPU.Text()
}

func (s *standIn) next() string {
	if !s.orders.Scan() {
		os.Exit(0)
	}
	return s.orders.Text()
}

func (s *standIn) answer(fields map[string]any) { fmt.Printf("%s\n", orDie(json.Marshal(fields))) }

func (s *standIn) sizes() (total, free int64) {
	orDie(fmt.Sscanf(s.gpu("info"), "total=%d free=%d", &total, &free))
	return total, free
}

func (s *standIn) take(bytes int64) (refusal string) {
	if s.gpu("alloc", bytes) == "ok" {
		return ""
	}
	return outOfMemory
}

func (s *standIn) makeContext() {
	s.take(2 * mebibyte)
	s.gpu("free")
}

func (s *standIn) fill() {
	path, wanted := os.Args[1], orDie(strconv.ParseInt(os.Args[2], 10, 64))
	switch s.fault {
	case "absent":
		s.answer(map[string]any{"skip": path + " is not installed"})
		return
	case "hang":
		time.Sleep(time.Hour)
	case "modest":
		wanted = memoryLimit * 3 / 4
	}
	fmt.Println("a library's banner")
	s.makeContext()
	total, _ := s.sizes()
	s.answer(map[string]any{"total": total})

	s.next()
	via := map[string]string{"vmm-released": "mapped", "vmm-exported": "exported", "contexts": "context", "managed": "managed"}
	if via[path] != "" {
		s.gpu("via", via[path])
	}
	refusal := ""
	for step := 0; step < 24 && refusal == ""; step++ {
		refusal = s.take(wanted / 24)
	}
	if s.fault == "modest" {
		refusal = outOfMemory
	}
	s.answer(map[string]any{"refusal": refusal})

	s.next()
	if s.fault == "crash" {
		log.Fatal("an illegal memory access")
	}
	s.gpu("free")
	s.answer(map[string]any{})
}

func (s *standIn) hold() {
	s.makeContext()
	s.answer(map[string]any{"pid": s.pid})
	for {
		bytes, refusal := orDie(strconv.ParseInt(s.next(), 10, 64)), ""
		if s.gpu("free"); bytes > 0 {
			refusal = s.take(bytes)
		}
		s.answer(map[string]any{"refusal": refusal})
	}
}

// overhead pretends that the shim adds 2% to everything.
func (s *standIn) overhead() {
	seconds := 0.3
	if os.Getenv("GPUSHARE_SHARE") != "" {
		seconds *= 1.02
	}
	for ; ; s.next() {
		s.answer(map[string]any{"seconds": seconds})
	}
}

func (s *standIn) smi() {
	total, free := s.sizes()
	fmt.Printf("%d, %d\n", (total-free)/mebibyte, total/mebibyte)
}

// work takes each workload for steps as long as the model's.
func (s *standIn) work() {
	cards := strings.Split(os.Getenv("CUDA_VISIBLE_DEVICES"), ",")
	s.gpu("use", cards[0])
	s.makeContext()
	s.answer(map[string]any{"pid": s.pid, "fence": os.Getenv("GPUSHARE_FENCE")})
	for {
		var o order
		err := json.Unmarshal([]byte(s.next()), &o)
		var done steps
		switch {
		case orDie(o, err).Length == 0:
		case s.fault == "crash":
			log.Fatal("an illegal memory access")
		case s.fault == "unhindered":
			for ms := 0.0; ms < 1e3*o.Length; ms++ {
				done = append(done, step{ms / 1e3, (ms + 1) / 1e3})
			}
		case o.Workload == "lockstep":
			o.Workload = "matmul"
			done = s.compete(o, cards[0], cards[1])
		default:
			done = s.compete(o, cards[0])
		}
		s.answer(map[string]any{"steps": done})
	}
}

// compete ends a step when the driver has given it enough time on each of the cards.
func (s *standIn) compete(o order, cards ...string) (done steps) {
	onEach := func(command string) (answers []string) {
		for _, card := range cards {
			s.gpu("use", card)
			answers = append(answers, s.gpu(command))
		}
		return answers
	}
	ran := func() []time.Duration {
		times := make([]time.Duration, len(cards))
		for i, answer := range onEach("compute") {
			orDie(fmt.Sscanf(answer, "ran=%d", &times[i]))
		}
		return times
	}
	cost, work := time.Duration(stepTicks[o.Workload])*time.Second/ticksPerSecond, "work queued"
	if o.Burst == 1 {
		work = "work long"
	}
	start := time.Unix(0, int64(o.Start*1e9))
	time.Sleep(time.Until(start))
	// The steps span the whole order, however late a loaded machine runs this, so no speed is zero.
	inTime := func() bool { return len(done) == 0 || done[len(done)-1].Finished < o.Length }
	for queued := time.Duration(0); inTime(); queued = time.Since(start) {
		before := ran()
		onEach(work)
		var had, seen time.Duration
		for count := 1; count <= o.Burst || (o.Burst == 0 && inTime()); count++ {
			due := time.Duration(count) * cost
			for had < due {
				time.Sleep(max(due-had, time.Millisecond))
				times := ran()
				for i := range times {
					times[i] -= before[i]
				}
				had, seen = slices.Min(times), time.Since(start)
			}
			finished := seen - (had - due)
			done, queued = append(done, step{queued.Seconds(), finished.Seconds()}), finished
		}
		onEach("work none")
		time.Sleep(time.Duration(o.Rest * float64(time.Second)))
	}
	return done
}
