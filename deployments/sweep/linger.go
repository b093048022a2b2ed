package sweep

import (
	"context"
	"log/slog"
	"time"
)

// maxRounds ends a contest with something that will never stop writing our resource.
const maxRounds = 15

// linger sweeps once the kubelets have had time to forget the device plugin, and then until nothing comes back.
//
// A kubelet lists a departed plugin's resource for five minutes, which start anew if it restarts. Then it writes a
// capacity of 0, once, and never removes it. No call of the device plugin API shortens that.
func linger(ctx context.Context, forgetting time.Duration, sweep func() (int, error)) error {
	pause := forgetting
	for range maxRounds {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		swept, err := sweep()
		if err == nil && swept == 0 {
			return nil
		}
		if err != nil {
			slog.Warn("Cannot sweep; trying again", "error", err)
		}
		pause = forgetting / 5
	}
	slog.Warn("Giving up: run `gpushare sweep` to remove what is left")
	return nil
}
