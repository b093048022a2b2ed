package main

import (
	"errors"
	"os"
	"strconv"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gpushare.io/gpushare/inspect"
	"gpushare.io/gpushare/scheduler/simulate/report"
)

// inspectFlags are what top, explain and doctor share.
type inspectFlags struct {
	format          report.Format
	systemNamespace string
	cluster         *kubeconfig
}

// addInspectFlags also makes the command call run, with a client and a screen.
func addInspectFlags(command *cobra.Command, run func(client *inspect.Client, screen inspect.Screen, args []string) error) *inspectFlags {
	f := &inspectFlags{}
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(&f.format, "output", "o", "how to print the result")
	flags.StringVar(&f.systemNamespace, "gpushare-namespace", "", "`namespace` of gpushare's own pods; by default it is looked up")
	f.cluster = addKubeconfigFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		// client-go would log each call that is cancelled because another failed.
		command.SetContext(logr.NewContext(command.Context(), logr.Discard()))
		client, err := f.client()
		if err == nil {
			err = run(client, inspect.Screen{Out: command.OutOrStdout(), JSON: f.format.String() == "json", Size: terminalSize}, args)
		}
		if err != nil {
			return errors.New(inspect.Plainly(err))
		}
		return nil
	}
	return f
}

func (f *inspectFlags) client() (*inspect.Client, error) {
	config, err := f.cluster.restConfig()
	if err != nil {
		return nil, err
	}
	client, err := inspect.NewClient(config)
	if err != nil {
		return nil, err
	}
	client.SystemNamespace = f.systemNamespace
	client.Namespace, _, err = f.cluster.loader().Namespace()
	return client, err
}

// limit is a flag's value: at most so many, or with 0 all.
type limit int

const defaultLimit limit = 100

func (l *limit) Set(text string) error {
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 {
		return errors.New("give a number, or 0 for all")
	}
	*l = limit(number)
	return nil
}

func (l *limit) String() string { return strconv.Itoa(int(*l)) }
func (*limit) Type() string     { return "int" }

func terminalSize() (width, height int) {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return 0, 0
	}
	return width, height
}
