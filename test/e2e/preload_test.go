//go:build e2e

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/deployments/image"
	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

func TestPreloadIsSilentInAnyImage(t *testing.T) {
	t.Parallel()
	ownPreload := probeImage(t, "own-preload", "glibc-new").
		AddFile("/lib/libown.so", compile(t, "-shared", "-nostdlib", "-xc", "/dev/null")).
		AddContent("/etc/ld.so.preload", []byte("/lib/libown.so\n"))
	cases := map[string]struct {
		image *image.Image
		want  string
	}{
		"glibc-old":   {probeImage(t, "glibc-old", "glibc-old"), "shim\n"},
		"glibc-new":   {probeImage(t, "glibc-new", "glibc-new"), "shim\n"},
		"own-preload": {ownPreload, "shim\nown preload\n"},
		// Neither of these reads /etc/ld.so.preload, and neither can load CUDA.
		"musl":   {probeImage(t, "musl", "musl"), "no shim\n"},
		"static": {image.New("localhost/static:1").AddFile("/probe", compile(t, "-static", "testdata/probe.c")), "no shim\n"},
	}

	builder := Pod("p").Once().Command("true")
	var images []*image.Image
	for name, c := range cases {
		builder.Container(name).Share(5).Image(c.image.Name).Command("/probe").Security(restricted())
		images = append(images, c.image)
	}
	must.Succeed(t, local.LoadImages(t.Context(), images...))
	pod := NewNamespace(t, local).Create(builder)

	if status := pod.AwaitEnd().Status; status.Phase != corev1.PodSucceeded {
		t.Errorf("A container failed: %+v", status.ContainerStatuses)
	}
	for name, c := range cases {
		if got := pod.AwaitLog(name); got != c.want {
			t.Errorf("Image %s printed %q, want %q", name, got, c.want)
		}
	}
}

func TestRestrictedContainerIsFenced(t *testing.T) {
	t.Parallel()
	pod := NewNamespace(t, local).Run(Pod("p").Share(10).Security(restricted()).Simgpu("alloc 4Gi alloc 4Gi hold"))
	pod.Expect(Main, Grant{Share: 10, Memory: 8 * GiB})
	pod.AwaitLog(Main, "}\nok\nout of memory\nholding\n")
}

func restricted() corev1.SecurityContext {
	return corev1.SecurityContext{
		RunAsUser:                new(int64(1234)),
		RunAsGroup:               new(int64(1234)),
		ReadOnlyRootFilesystem:   new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// probeImage has nothing but one of the C libraries in .tools, and the probe linked against it.
func probeImage(t *testing.T, name, libc string) *image.Image {
	t.Helper()
	dir := filepath.Join(local.Checkout, ".tools", libc)
	library, loader := filepath.Join(dir, "libc.so"), filepath.Join(dir, "libc.so")
	if strings.HasPrefix(libc, "glibc") {
		loaders, err := fs.Glob(os.DirFS(dir), "ld-linux*")
		if err != nil || len(loaders) == 0 {
			t.Fatalf("No loader in %s (%v); run `make tools`", dir, err)
		}
		library, loader = library+".6", filepath.Join(dir, loaders[0])
	}
	inImage := "/lib/" + filepath.Base(loader)
	probe := compile(t, "-nodefaultlibs", "-fno-stack-protector", "-U_FORTIFY_SOURCE", "testdata/probe.c",
		"-L"+dir, "-l:"+filepath.Base(library), "-Wl,--allow-shlib-undefined,-rpath=/lib,--dynamic-linker="+inImage)
	return image.New("localhost/"+name+":1").AddFile("/probe", probe).
		AddFile(inImage, loader).AddFile("/lib/"+filepath.Base(library), library)
}

func compile(t *testing.T, args ...string) string {
	t.Helper()
	output := filepath.Join(t.TempDir(), "output")
	if complaints, err := exec.CommandContext(t.Context(), "cc", append(args, "-o", output)...).CombinedOutput(); err != nil {
		t.Fatalf("cc %v: %v\n%s", args, err, complaints)
	}
	return output
}
