package main

import (
	"errors"

	"github.com/spf13/cobra"

	"gpushare.io/gpushare/inspect"
)

func newDoctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check a cluster, before or after installing gpushare, and give each finding's fix",
		Long: `Check versions, the container runtime, the driver, other GPU plugins, the container toolkit's settings, and
gpushare's own pods and webhook. Nothing is changed. The exit status is 1 if a check fails.`,
		Args: cobra.NoArgs,
	}
	most := defaultLimit
	command.Flags().Var(&most, "limit", "ask at most this many `agents` for the toolkit's settings; 0 is all")
	addInspectFlags(command, func(client *inspect.Client, screen inspect.Screen, _ []string) error {
		diagnosis, err := client.Doctor(command.Context(), int(most))
		if err != nil {
			return err
		}
		if err := screen.Show(diagnosis); err != nil || diagnosis.Count(inspect.Failure) == 0 {
			return err
		}
		return errors.New("a check failed")
	})
	return command
}
