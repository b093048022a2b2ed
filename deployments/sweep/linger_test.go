package sweep

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestLingeringOutlastsTheKubelet(t *testing.T) {
	for name, test := range map[string]struct{ kubeletForgets, apiReturns, want time.Duration }{
		"the kubelet forgets in time":   {kubeletForgets: 4 * time.Minute, want: 6 * time.Minute},
		"it restarts, and counts again": {kubeletForgets: 510 * time.Second, want: 10 * time.Minute},
		"the API server is away":        {kubeletForgets: 4 * time.Minute, apiReturns: 390 * time.Second, want: 8 * time.Minute},
		"something writes it for ever":  {kubeletForgets: time.Hour, want: 19 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, lastSweep := time.Now(), time.Duration(0)
				err := linger(t.Context(), 5*time.Minute, func() (swept int, err error) {
					if time.Since(start) < test.apiReturns {
						return 0, errors.New("connection refused")
					}
					if lastSweep < test.kubeletForgets {
						swept = 1
					}
					lastSweep = time.Since(start)
					return swept, nil
				})
				if got := time.Since(start); err != nil || got != test.want {
					t.Errorf("It left after %v of pretend time with error %v, want %v", got, err, test.want)
				}
			})
		})
	}
}
