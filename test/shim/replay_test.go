package shim_test

import (
	"compress/gzip"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

// TestRecordings replays what real programs sent to an H100. Each call must get the recorded answer,
// and the books must come within 1% of what NVML then said of the card.
func TestRecordings(t *testing.T) {
	recordings := map[string]struct{ limit, card int64 }{ // In MiB.
		"malloc":             {4096, 3854},
		"array":              {4096, 3854},
		"async":              {4096, 3854},
		"vmm-released":       {4096, 3854},
		"graph":              {4096, 4078},
		"contexts":           {4096, 1573},
		"pytorch":            {4096, 3854},
		"pytorch-expandable": {4096, 3866},
		"cupy":               {4096, 3854},
		"jax":                {4096, 3630},
		"nccl":               {4096, 3998},
		"ipc":                {4096, 3946},
		// The prototype let these two pass their limits, so they need more room to run as recorded.
		"vmm-exported": {8192, 4622},
		"managed":      {2048, 1550},
	}
	for name, recorded := range recordings {
		t.Run(name, func(t *testing.T) {
			r := newReplay(t, recorded.limit*mib)
			rest := r.runTo("free", readRecording(t, name))
			charged, simulated := r.ledger().Cards[0].Charged/mib, r.driver.Usage(t, 0).Memory/mib
			t.Logf("ledger %d MiB, simulated driver %d MiB, real card %d MiB", charged, simulated, recorded.card)
			for books, got := range map[string]int64{"ledger": charged, "simulated driver": simulated} {
				if got < recorded.card || got > recorded.card*101/100 {
					t.Errorf("the %s has %d MiB, want the card's %d MiB or up to 1%% more", books, got, recorded.card)
				}
			}
			r.runTo("", rest)
			r.expectUse(r.driver.Usage(t, 0).Memory)
			r.expectNeverOver(r.limit)
		})
	}
}

func TestRecordingsThatGotPastThePrototypeAreHeld(t *testing.T) {
	for name, limit := range map[string]int64{"vmm-exported": 4 * gib, "managed": gib} {
		t.Run(name, func(t *testing.T) {
			r := newReplay(t, limit)
			r.mayDiffer = true
			r.runTo("free", readRecording(t, name))
			if use := r.ledger().Cards[0]; use.Denied == 0 || use.Charged <= limit-256*mib {
				t.Errorf("want refusals only once the limit is reached, got %+v", use)
			}
			r.expectNeverOver(limit)
		})
	}
}

func TestRecordedSuspendAndRestore(t *testing.T) {
	r := newReplay(t, 20000*mib)
	least, most := r.limit, int64(0)
	for _, line := range readRecording(t, "train-checkpoint") {
		r.run(line)
		charged := r.ledger().Cards[0].Charged
		if most = max(most, charged); most > 6*gib {
			least = min(least, charged)
		}
	}
	// The small unmapping of the context's 2 MiB of semaphores was not recorded.
	if restored := r.ledger().Cards[0].Charged; least != 2*mib || restored < 6*gib {
		t.Errorf("the job was charged %d MiB while suspended and %d MiB afterwards", least/mib, restored/mib)
	}
	r.expectUse(r.driver.Usage(t, 0).Memory)
}

func TestRecordedNvidiaSMISeesTheLimit(t *testing.T) {
	r := newReplay(t, 4*gib)
	r.start().Expect("alloc 1Gi", ok)
	r.runTo("", readRecording(t, "nvidia-smi"))
	if r.sizesChecked != 12 {
		t.Errorf("%d sizes were checked, want 3 in each of 4 queries", r.sizesChecked)
	}
}

type line struct {
	Mark, Call, Dev string
	FD              int
	Request, Addr   number
	Length          int64
	ArgIn           hexBytes `json:"arg_in"`
	ArgOut          hexBytes `json:"arg_out"`
	ArgHead         hexBytes `json:"arg_head"`
	ParamsIn        hexBytes `json:"params_in"`
	ParamsOut       hexBytes `json:"params_out"`
}

type (
	number   int64
	hexBytes []byte
)

func (n *number) UnmarshalText(text []byte) error {
	value, err := strconv.ParseInt(string(text), 0, 64)
	*n = number(value)
	return err
}

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.DecodeString(string(text))
	return err
}

func readRecording(t *testing.T, name string) []line {
	t.Helper()
	file, err := os.Open("testdata/" + name + ".jsonl.gz")
	must.Succeed(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must.Succeed(t, err)
	var lines []line
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		var next line
		must.Succeed(t, decoder.Decode(&next))
		lines = append(lines, next)
	}
	return lines
}

type replay struct {
	*tenant
	limit        int64
	mayDiffer    bool
	sizesChecked int
	// current makes the calls. parent is set while the child of the ipc recording runs.
	current, parent *replayedProcess
}

type replayedProcess struct {
	*simdriver.Process
	// files are the descriptors that stand for the recorded ones.
	files map[file]string
	// The recordings do not say which handle a mapping names. It is taken to be the oldest
	// of its size that is not mapped yet, or else system memory, for which the device stands in.
	unmapped []object
	device   object
}

type file struct {
	dev string
	fd  int
}

type object struct {
	client, handle uint32
	size           int64
}

func newReplay(t *testing.T, limit int64) *replay {
	r := &replay{tenant: newTenant(t, simdriver.New(t, 1), limit), limit: limit}
	r.current = r.newProcess()
	return r
}

func (r *replay) newProcess() *replayedProcess {
	return &replayedProcess{Process: r.start(), files: map[file]string{}}
}

func (p *replayedProcess) open(dev string, fd int) string {
	if p.files[file{dev, fd}] == "" {
		p.files[file{dev, fd}] = p.Do("open /dev/" + dev)
	}
	return p.files[file{dev, fd}]
}

// runTo returns the lines after the mark, or runs all of them if mark is empty.
func (r *replay) runTo(mark string, lines []line) []line {
	for i, line := range lines {
		if mark != "" && line.Mark == mark {
			return lines[i+1:]
		}
		r.run(line)
	}
	if mark != "" {
		r.t.Fatalf("the recording has no mark %q", mark)
	}
	return nil
}

func (r *replay) run(l line) {
	// A second process shows itself by a control device where the first has nvidia-uvm open.
	const childStarts = 0xc00846d6
	if l.Request == childStarts && r.parent == nil && r.current.files[file{"nvidia-uvm", l.FD}] != "" {
		r.parent, r.current = r.current, r.newProcess()
	}
	switch {
	case l.Mark != "" && r.parent != nil:
		r.current.Kill()
		r.current, r.parent = r.parent, nil
	case l.Call != "":
		r.memoryCall(l)
	case l.Dev == "nvidia-uvm":
		r.uvmCall(l)
	case l.Dev == "nvidiactl" && len(l.ArgIn) > 0:
		r.driverCall(l)
	}
}

// relocate keeps recorded addresses off the replaying process's own.
func relocate(address int64) int64 {
	return farAway + address%(1<<40)
}

func (r *replay) memoryCall(l line) {
	command := fmt.Sprint(l.Call, " ", relocate(int64(l.Addr)), " ", l.Length)
	switch uvm := r.current.files[file{"nvidia-uvm", l.FD}]; {
	case l.Call == "munmap":
	case l.FD == -1:
		command += " -1"
	case uvm != "":
		command += " " + uvm
	default:
		return // A window onto memory that has been allocated already.
	}
	if answer := r.current.Do(command); answer != ok && !r.mayDiffer {
		r.t.Fatalf("%s: %s", command, answer)
	}
}

func (r *replay) uvmCall(l line) {
	p, argument := r.current, make([]byte, 24)
	if len(l.ArgHead) > 0 {
		argument = fields{0: relocate(i64(l.ArgHead, 0)), 8: i64(l.ArgHead, 8)}.bytes(24)
	}
	if l.Request == uvmMap {
		mapped, length := p.device, i64(argument, 8)
		if i := slices.IndexFunc(p.unmapped, func(o object) bool { return o.size == length }); i >= 0 {
			mapped, p.unmapped = p.unmapped[i], append(p.unmapped[:i], p.unmapped[i+1:]...)
		}
		argument = mapping(mapped.client, mapped.handle, i64(argument, 0), length, 1)
	}
	answer, _ := ioctl(r.t, p.Process, p.open(l.Dev, l.FD), uint32(l.Request), argument, nil)
	if l.Request == uvmMap && u32(answer, 9260) != 0 {
		r.t.Fatalf("mapping %x failed", l.ArgHead)
	}
}

func (r *replay) driverCall(l line) {
	const sizeQuery = 0x20801303
	p, escape := r.current, l.Request&0xff
	r.translate(l)
	argument, params := ioctl(r.t, p.Process, p.open(l.Dev, l.FD), uint32(l.Request), l.ArgIn, l.ParamsIn)

	status, known := map[number]int{escapeAlloc: 40, escapeFree: 12, escapeDup: 24, escapeShare: 20}[escape]
	if escape == escapeControl && len(params) > 0 {
		status, known = 28, true
	}
	if known && !r.mayDiffer && u32(argument, status) != u32(l.ArgOut, status) {
		r.t.Fatalf("call %#x %x got status %#x, recorded %#x", l.Request, l.ArgIn, u32(argument, status), u32(l.ArgOut, status))
	}
	switch {
	case escape == escapeAlloc && u32(argument, 12) == classVideoMemory && u32(argument, status) == 0:
		if i64(params, 64) != i64(l.ParamsOut, 64) {
			r.t.Fatalf("%d bytes were rounded to %d, recorded %d", i64(l.ParamsIn, 64), i64(params, 64), i64(l.ParamsOut, 64))
		}
		p.device = object{client: u32(argument, 0), handle: u32(argument, 4)}
		p.unmapped = append(p.unmapped, object{u32(argument, 0), u32(argument, 8), i64(params, 64)})
	case escape == escapeFree:
		p.unmapped = slices.DeleteFunc(p.unmapped, func(o object) bool { return o.handle == u32(argument, 8) })
	case escape == escapeControl && u32(argument, 8) == sizeQuery:
		r.checkSizes(params)
	}
}

// translate replaces what meant something only to the recorded process: pointers, descriptors, and
// the client's handle, which the driver chose.
func (r *replay) translate(l line) {
	const classClient, exportMany = 0x41, 0x3d0b
	switch l.Request & 0xff {
	case escapeAlloc:
		clear(l.ArgIn[16:24])
		if u32(l.ArgOut, 12) == classClient {
			copy(l.ArgIn[8:12], l.ArgOut[8:12])
		}
	case escapeControl:
		clear(l.ArgIn[16:24])
		if u32(l.ArgIn, 8) == exportMany {
			fd, err := strconv.Atoi(r.current.open("nvidiactl", int(u32(l.ParamsIn, 0))))
			must.Succeed(r.t, err)
			binary.LittleEndian.PutUint32(l.ParamsIn, uint32(fd))
		}
	}
}

func (r *replay) checkSizes(params []byte) {
	want := map[uint32]int64{0x08: r.limit, 0x09: r.limit, 0x16: r.limit - r.driver.Usage(r.t, 0).Memory}
	for i := range int(u32(params, 0)) {
		index, got := u32(params, 4+8*i), int64(u32(params, 8+8*i))<<10
		if size, ok := want[index]; ok {
			r.sizesChecked++
			if got != size {
				r.t.Fatalf("size %#x is %d MiB, want %d MiB", index, got/mib, size/mib)
			}
		}
	}
}
