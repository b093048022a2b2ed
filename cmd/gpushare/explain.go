package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"gpushare.io/gpushare/inspect"
)

func newExplainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [NAMESPACE/]POD",
		Short: "Say why a pod waits, or what it has, what it was denied and what it should ask for",
		Example: `  gpushare explain trainer-0 -n research
  gpushare explain research/trainer-0 -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return errors.New("name one pod, as NAME or NAMESPACE/NAME")
			}
			return nil
		},
	}
	addInspectFlags(command, func(client *inspect.Client, screen inspect.Screen, args []string) error {
		explanation, err := client.Explain(command.Context(), strings.Join(args, "/")) // kubectl also takes "pod NAME".
		if err != nil {
			return err
		}
		return screen.Show(explanation)
	})
	return command
}
