package shim_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

func TestTheShimLoadsBesideAnyLibc(t *testing.T) {
	t.Run("for this machine", func(t *testing.T) { checkSymbols(t, simdriver.Shim(t)) })
	t.Run("for arm64", func(t *testing.T) {
		compiler, err := exec.LookPath("aarch64-linux-gnu-gcc")
		if err != nil {
			t.Skip(err)
		}
		shim := filepath.Join(t.TempDir(), isolation.ShimName)
		must.Succeed(t, simdriver.BuildShim(shim, "CC="+compiler))
		checkSymbols(t, shim)
	})
}

func checkSymbols(t *testing.T, shim string) {
	// Every libc has these in the one library that each program links.
	everywhere := strings.Fields(`__errno_location getenv memcmp memcpy memmove memset strlen strncmp syscall
		pthread_mutex_lock pthread_mutex_unlock clock_gettime sigfillset sigprocmask`)

	file, err := elf.Open(shim)
	must.Succeed(t, err)
	defer file.Close()
	libraries, err := file.ImportedLibraries()
	must.Succeed(t, err)
	if len(libraries) > 0 || file.SectionByType(elf.SHT_GNU_VERNEED) != nil {
		t.Errorf("it needs the libraries %q, or versions of symbols", libraries)
	}
	symbols, err := file.DynamicSymbols()
	must.Succeed(t, err)
	var exported []string
	for _, symbol := range symbols {
		switch {
		case elf.ST_BIND(symbol.Info) != elf.STB_GLOBAL:
		case symbol.Section != elf.SHN_UNDEF:
			exported = append(exported, symbol.Name)
		case !slices.Contains(everywhere, symbol.Name):
			t.Errorf("it cannot load without %s", symbol.Name)
		}
	}
	slices.Sort(exported)
	if diff := cmp.Diff([]string{"dlopen", "ioctl", "mmap", "mmap64", "munmap"}, exported); diff != "" {
		t.Errorf("what it replaces (-want +got):\n%s", diff)
	}
}

func TestProgramsThatLeaveTheGPUAloneAreLeftAlone(t *testing.T) {
	// With no fence, any look for one would complain. stty makes an ioctl, which fails on a pipe.
	run := func(environ ...string) string {
		command := exec.Command("sh", "-c", "ls -C /dev/null; : | stty; sort </dev/null; ls /proc/self/fd; echo $?")
		command.Env = append([]string{"PATH=" + os.Getenv("PATH")}, environ...)
		output, err := command.CombinedOutput()
		must.Succeed(t, err)
		return string(output)
	}
	if diff := cmp.Diff(run(), run("LD_PRELOAD="+simdriver.Shim(t))); diff != "" {
		t.Errorf("output (-without the shim +with it):\n%s", diff)
	}
}

func TestAnotherDevicesCallsPassUntouched(t *testing.T) {
	p := newTenant(t, simdriver.New(t, 1), gib).start()
	p.Do("info")
	argument := strings.Repeat("11", 24)
	p.Expect("ioctl 0 34 "+argument+" -", "-1 "+argument+" -") // The number of UVM_FREE, on a pipe.
}

const tools = "../../.tools"

// oldCompiler builds programs that run on the oldest glibc and on every later one. The old headers lack
// two lock commands, and the old loader, run by hand, breaks the copy relocations that -fPIC avoids.
func oldCompiler(t *testing.T) string {
	t.Helper()
	libraries, err := filepath.EvalSymlinks(filepath.Join(tools, "glibc-old"))
	if err != nil {
		t.Skip("run `make tools` for the other C libraries")
	}
	sysroot, err := filepath.Abs(filepath.Dir(libraries))
	must.Succeed(t, err)
	return "cc -fPIC -DF_OFD_GETLK=36 -DF_OFD_SETLK=37 --sysroot=" + sysroot + " -B" + sysroot + "/usr/lib64 -L" + sysroot + "/lib64"
}

// commandOn runs a program on one of the C libraries in tools, or on this machine's if libc is empty.
func commandOn(t *testing.T, libc, program string, arguments ...string) *exec.Cmd {
	t.Helper()
	if libc == "" {
		return exec.Command(program, arguments...)
	}
	loaders, err := filepath.Glob(filepath.Join(tools, libc, "ld-linux*"))
	if err != nil || len(loaders) == 0 {
		t.Fatalf("%s has no loader: %v", libc, err)
	}
	return exec.Command(loaders[0], append([]string{"--library-path", filepath.Dir(loaders[0]), program}, arguments...)...)
}

func TestTheLimitHoldsOnOldAndNewGlibc(t *testing.T) {
	t.Setenv("CC", oldCompiler(t))
	driver := simdriver.New(t, 1)
	must.Succeed(t, os.Unsetenv("CC"))

	for _, libc := range []string{"glibc-old", "glibc-new"} {
		t.Run(libc, func(t *testing.T) {
			c := newTenant(t, driver, 4*gib)
			command := commandOn(t, libc, driver.Program, "-")
			command.Env = c.fence.Environ(c.shim)
			p := simdriver.StartCommand(t, command)
			for _, path := range []string{"malloc", "exported", "managed"} {
				p.Expect("via "+path, ok)
				p.Expect("alloc 1Gi", ok)
			}
			p.Expect("alloc 1Gi", outOfMemory)
			c.expectUse(3*gib + contextSize)
		})
	}
}
