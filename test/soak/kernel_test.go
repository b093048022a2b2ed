//go:build e2e

package soak

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gpushare.io/gpushare/test/cluster"
)

// askVariable carries a pod's name and [Ask] in its environment, where the kernel shows it.
const askVariable, askFormat = "SOAK_ASK", "%s %d %d %d"

// procFile returns a file of a process on the node, or nothing if the process has ended.
func procFile(node *cluster.Node, pid, name string) string {
	content, err := os.ReadFile(node.Path("/proc/" + pid + "/" + name))
	if err != nil {
		return ""
	}
	return string(content)
}

// list returns the last part of each path on the node that matches.
func list(node *cluster.Node, pattern string) []string {
	paths, err := filepath.Glob(node.Path(pattern))
	if err != nil {
		panic(err) // The patterns are constant.
	}
	for i, path := range paths {
		paths[i] = filepath.Base(path)
	}
	return paths
}

// pidsOf returns the IDs, on the node, of a program's processes.
func pidsOf(node *cluster.Node, program string) []string {
	return slices.DeleteFunc(list(node, "/proc/[0-9]*"), func(pid string) bool {
		command, _, _ := strings.Cut(procFile(node, pid, "cmdline"), "\x00")
		return filepath.Base(command) != program
	})
}

// tenantsOf returns containers that were all alive at one instant: each is seen before it, and again after.
func tenantsOf(node *cluster.Node) []Tenant {
	seen := map[string]Tenant{}
	for _, pid := range list(node, "/proc/[0-9]*") {
		var tenant Tenant
		_, value, _ := strings.Cut(procFile(node, pid, "environ"), askVariable+"=")
		if _, err := fmt.Sscanf(value, askFormat, &tenant.Pod, &tenant.Ask.GPUs, &tenant.Ask.Share, &tenant.Ask.Memory); err == nil {
			tenant.Cards = list(node, "/proc/"+pid+"/root/dev/nvidia[0-9]*")
			seen[pid] = tenant
		}
	}
	alive := map[string]Tenant{}
	for pid, tenant := range seen {
		if procFile(node, pid, "environ") != "" {
			alive[tenant.Pod] = tenant
		}
	}
	return slices.Collect(maps.Values(alive))
}

// webhookConnection matches an established connection to port 9443. The API server decides how many of those it keeps open.
var webhookConnection = regexp.MustCompile(`:24E3 \w+:\w+ 01 `)

// footprint is what one of gpushare's processes holds.
type footprint struct{ kibibytes, descriptors int }

// footprints is keyed by node, program and process ID.
func footprints(c *cluster.Cluster) (map[string]footprint, error) {
	all := map[string]footprint{}
	for _, node := range c.Nodes {
		for _, program := range []string{"gpushare-agent", "gpushare-guard", "gpushare-scheduler"} {
			for _, pid := range pidsOf(node, program) {
				pooled := webhookConnection.FindAllString(procFile(node, pid, "net/tcp")+procFile(node, pid, "net/tcp6"), -1)
				held := footprint{descriptors: len(list(node, "/proc/"+pid+"/fd/*")) - len(pooled)}
				_, value, _ := strings.Cut(procFile(node, pid, "status"), "RssAnon:")
				if _, err := fmt.Sscan(value, &held.kibibytes); err != nil {
					return nil, fmt.Errorf("reading the memory of %s: %w", program, err)
				}
				all[fmt.Sprintf("%s %s[%s]", node.Name, program, pid)] = held
			}
		}
	}
	return all, nil
}

// stateFiles lists all that is in the nodes' state directories.
func stateFiles(c *cluster.Cluster) (files []string, err error) {
	for _, node := range c.Nodes {
		err = errors.Join(err, fs.WalkDir(os.DirFS(node.Path(stateDir)), ".", func(path string, _ fs.DirEntry, err error) error {
			files = append(files, node.Name+"/"+path)
			return err
		}))
	}
	return files, err
}
