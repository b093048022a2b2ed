package book_test

import (
	"os"
	"path/filepath"
	"testing"

	"gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/test/must"
)

func TestAProcessNamesItsOwnCgroup(t *testing.T) {
	const derived = "cri-containerd-abc.scope"
	for name, test := range map[string]struct {
		cgroups, want string
		lost          bool
	}{
		"the runtime's word is borne out": {"0::/pod1.slice/" + derived + "/abc", derived, false},
		"a cgroupfs runtime took a systemd path for a name": {
			"0::/system.slice/containerd.service/pod1.slice:cri-containerd:abc", "pod1.slice:cri-containerd:abc", false,
		},
		"an inner cgroup does not count":      {"4:memory:/pod1/abc/abc-inner\n0::/", "abc", false},
		"a shared cgroup is never taken":      {"0::/system.slice/containerd.service", derived, true},
		"a process that has ended is no loss": {"", derived, false},
	} {
		t.Run(name, func(t *testing.T) {
			proc := t.TempDir()
			if test.cgroups != "" {
				must.Succeed(t, os.Mkdir(filepath.Join(proc, "7"), 0o700))
				must.Succeed(t, os.WriteFile(filepath.Join(proc, "7", "cgroup"), []byte(test.cgroups+"\n"), 0o600))
			}
			got, err := book.NewProcess("abc", 7, "pod1.slice:cri-containerd:abc").Locate(proc)
			if got.Cgroup != test.want || (err != nil) != test.lost {
				t.Errorf("got %q (%v), want %q", got.Cgroup, err, test.want)
			}
		})
	}
}
