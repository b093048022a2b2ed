// Package trial plays the independent runs of an experiment, such as one for each policy and seed.
package trial

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// MaxSeeds is the most seeds that an experiment may average.
const MaxSeeds = 1000

// All plays that many runs on all cores, and returns their results in order. The first error stops the rest.
func All[T any](ctx context.Context, count int, play func(ctx context.Context, run int) (T, error)) ([]T, error) {
	results := make([]T, count)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for run := range results {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[run], err = play(ctx, run)
			}
			return err
		})
	}
	return results, group.Wait()
}

// CheckCount refuses a number of things that is not from 1 to most.
func CheckCount(count int, things string, most int) error {
	if count < 1 || count > most {
		return fmt.Errorf("%d %s is out of range: give 1 to %d", count, things, most)
	}
	return nil
}
