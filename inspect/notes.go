package inspect

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const askForRights = "An administrator can add you to the chart's metrics.viewers."

// notes say what a report lacks, and why.
type notes struct {
	Notes []string `json:"notes,omitempty"`
}

// note leaves the way to more rights in the last note that gives it.
func (n *notes) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	for i := range n.Notes {
		if strings.HasSuffix(text, askForRights) {
			n.Notes[i] = strings.TrimSuffix(n.Notes[i], " "+askForRights)
		}
	}
	n.Notes = append(n.Notes, text)
}

// whyUnread completes "Use is unknown: ...", for an error in finding or asking gpushare's pods.
func (c *Client) whyUnread(err error) string {
	if apierrors.IsForbidden(err) {
		return fmt.Sprintf("you may not read the metrics of the pods in %s. %s", c.SystemNamespace, askForRights)
	}
	return err.Error()
}

// Plainly words an error for the user. It may quote the cluster, so it is made safe for a terminal.
func Plainly(err error) string {
	text := err.Error()
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if address, err := url.Parse(failed.URL); err == nil {
			text = fmt.Sprintf("cannot reach the cluster at %s: %v", address.Host, failed.Err)
		}
	} else if apierrors.IsUnauthorized(err) {
		text = "the cluster does not accept your credentials: " + text
	}
	return printable(text)
}
