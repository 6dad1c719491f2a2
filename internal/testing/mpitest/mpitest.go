// Package mpitest runs a part of a test on each rank of an MPI job.
package mpitest

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

const roleVariable = "TADPOLE_MPI_TEST_ROLE"

// Role returns what Launch was given, in a process that it started, and otherwise "".
func Role() string { return os.Getenv(roleVariable) }

// Launch runs the calling test again on each of some ranks, with a role and more of an environment.
// It returns what they printed, and an error if the job failed.
func Launch(t *testing.T, ranks int, role string, environment ...string) (output string, err error) {
	t.Helper()
	launcher := os.Getenv("TADPOLE_MPIEXEC")
	if launcher == "" && os.Getenv("CI") != "" {
		t.Fatal("TADPOLE_MPIEXEC is not set")
	} else if launcher == "" {
		t.Skip("set TADPOLE_MPIEXEC to an MPI launcher, such as mpiexec or the path of .ci/mpiexec")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	job := exec.CommandContext(ctx, launcher, "-n", strconv.Itoa(ranks), self, "-test.run", "^"+t.Name()+"$")
	job.Env, job.WaitDelay = append(append(os.Environ(), roleVariable+"="+role), environment...), time.Second
	printed, err := job.CombinedOutput()
	if ctx.Err() != nil {
		t.Fatalf("the job hung:\n%s", printed)
	}
	return string(printed), err
}
