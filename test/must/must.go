// Package must ends a test at an error that is not the one under test.
package must

import "errors"

// Test is a [testing.TB], or a run of a property test.
type Test interface {
	Helper()
	Fatal(args ...any)
}

// Succeed ends the test unless every error is nil.
func Succeed(t Test, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
