// Tadpole runs, explains and inspects ONNX models and checkpoints.
//
//	tadpole run MODEL --inputs FILE --out FILE
//	tadpole explain MODEL --format html --dim batch=64 --analyze
//	tadpole inspect FILE
//	tadpole export CHECKPOINT --out model.onnx
//
// Errors go to the standard error, with the status 1. See docs/cli.md.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	// The first signal lets a file that is being written finish or vanish. A second one ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs a command line and returns its exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:               "tadpole",
		Short:             "Run, explain and inspect ONNX models and checkpoints",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(runCommand(), explainCommand(), inspectCommand(), exportCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "tadpole:", err)
		return 1
	}
	return 0
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one file, not %d; usage: %s", cmd.Name(), len(args), cmd.UseLine())
	}
	return nil
}

// note tells the user of a choice that was made for them, apart from the command's output.
func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), "tadpole: "+format+"\n", args...)
}

// printable quotes text from a file if it would break a line or steer the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
