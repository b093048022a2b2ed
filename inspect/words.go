package inspect

import (
	"fmt"
	"math"
	"strings"

	"gpushare.io/gpushare/api"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// count writes "1 pod" or "2 pods".
func count[Number int | int64](n Number, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// gibibytes takes four characters at most for any one node.
func gibibytes(bytes int64) string {
	if amount := float64(bytes) / gibibyte; amount < 99.95 {
		return fmt.Sprintf("%.1f", amount)
	}
	return fmt.Sprint((bytes + gibibyte/2) / gibibyte)
}

func memory(bytes int64) string {
	if bytes == 0 {
		return "0Mi"
	} else if bytes < gibibyte {
		return api.FormatBytes(bytes)
	}
	return strings.TrimSuffix(gibibytes(bytes), ".0") + "Gi"
}

// someOf names the first few.
func someOf(names []string) string {
	const few = 3
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

// shorten cuts out the middle of a name that is too long: names mostly differ at their ends.
func shorten(name string, width int) string {
	letters := []rune(printable(name))
	if len(letters) <= width {
		return string(letters)
	}
	tail := (width - 1) / 3
	return string(letters[:width-1-tail]) + "…" + string(letters[len(letters)-tail:])
}

const (
	barWidth = 12

	markUsed     = "█"
	markIdle     = "░"
	markBorrowed = "▒"
	markFree     = "·"
)

// bar draws what is used and booked of a whole, and fills the rest. Anything above nothing gets a cell.
func bar(used, booked, whole int64, rest string) string {
	cells := func(amount int64) int {
		if amount <= 0 || whole <= 0 {
			return 0
		}
		return int(min(max(math.Round(barWidth*float64(amount)/float64(whole)), 1), barWidth))
	}
	u, b := cells(used), cells(booked)
	return strings.Repeat(markUsed, min(u, b)) + strings.Repeat(markIdle, max(b-u, 0)) +
		strings.Repeat(markBorrowed, max(u-b, 0)) + strings.Repeat(rest, barWidth-max(u, b))
}
