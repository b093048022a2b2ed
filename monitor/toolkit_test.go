package monitor

import (
	"os"
	"path/filepath"
	"testing"

	"gpushare.io/gpushare/test/must"
)

func TestToolkitSettingsAreReadWithTheirDefaults(t *testing.T) {
	root := t.TempDir()
	for i, text := range []string{
		"#accept-nvidia-visible-devices-envvar-when-unprivileged = false\n[nvidia-ctk]\npath = \"nvidia-ctk\"\n",
		"\ufeffaccept-nvidia-visible-devices-envvar-when-unprivileged=false\r\n  accept-nvidia-visible-devices-as-volume-mounts = true # for kind\r\n",
	} {
		path := filepath.Join(root, toolkitFiles[i])
		must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
	}
	wantScrape(t, ToolkitCollector{HostRoot: root}, "toolkit.prom")
}
