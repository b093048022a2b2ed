// Command gpushare is the command line. Installed as kubectl-gpushare, it is also a kubectl plugin.
package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// exitError ends the program with a status other than 1.
type exitError struct {
	error
	status int
}

func main() {
	err := newRootCommand(filepath.Base(os.Args[0])).Execute()
	if exit, ok := errors.AsType[exitError](err); ok {
		os.Exit(exit.status)
	} else if err != nil {
		os.Exit(1)
	}
}

func newRootCommand(program string) *cobra.Command {
	root := &cobra.Command{
		Use:          "gpushare",
		Short:        "Share GPUs between pods, or between commands on one machine",
		SilenceUsage: true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	if strings.HasPrefix(program, "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl gpushare"}
	}
	root.SetErrPrefix("gpushare:")
	root.AddCommand(newTopCommand(), newExplainCommand(), newDoctorCommand(), newSweepCommand())
	root.AddCommand(newRunCommands()...)
	root.AddCommand(newProgressCommand(), newSimulateCommand())
	return root
}
