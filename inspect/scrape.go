package inspect

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gpushare.io/gpushare/monitor/auth"
)

const (
	maxScrapes = 64
	// tokenLife is the shortest that the API server issues.
	tokenLife = 10 * time.Minute
)

var errSilent = errors.New("does not answer")

type token struct {
	value   string
	renewAt time.Time
}

// answer is a pod's metrics, or what completes "the agent ..." if there are none.
type answer struct {
	*reading
	err error
}

// scrapeAll reads those metrics of the pods, or with none named all, through the API server, and answers in the pods' order.
// It fails if the user has no right to. It gives up on the rest once none has answered for a while,
// as when a firewall stands between the API server and every pod.
func (c *Client) scrapeAll(ctx context.Context, pods []component, metrics []string) ([]answer, error) {
	if err := c.renewToken(ctx, pods); err != nil {
		return nil, err
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	watchdog := time.AfterFunc(2*c.patience, giveUp)
	defer watchdog.Stop()

	answers := make([]answer, len(pods))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxScrapes)
	// In order of name, one unreachable pool of nodes would pass for the whole cluster.
	for _, i := range rand.Perm(len(pods)) {
		group.Go(func() error {
			r, err := c.scrape(ctx, pods[i], metrics)
			if apierrors.IsForbidden(err) {
				return err
			} else if err == nil {
				watchdog.Reset(2 * c.patience)
			}
			answers[i] = answer{r, err}
			return nil
		})
	}
	return answers, group.Wait()
}

func (c *Client) scrape(ctx context.Context, pod component, metrics []string) (*reading, error) {
	if pod.trouble != "" {
		return nil, fmt.Errorf("is not ready (%s)", pod.trouble)
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	request := c.kube.CoreV1().RESTClient().Get().Namespace(c.SystemNamespace).Resource("pods").
		Name(fmt.Sprintf("%s:%d", pod.name, pod.metricsPort)).SubResource("proxy").Suffix("metrics").
		SetHeader("Accept", string(expfmt.NewFormat(expfmt.TypeProtoDelim)), "application/json")
	for _, name := range metrics {
		request.Param("name[]", name)
	}
	if pod.reader != "" {
		request.SetHeader(auth.Header, c.token.value)
	}
	var contentType string
	data, err := request.Do(ctx).ContentType(&contentType).Raw()
	switch {
	case apierrors.IsForbidden(err):
		return nil, err
	case apierrors.IsUnauthorized(err):
		return nil, errors.New("refuses the token for its metrics")
	case err != nil:
		return nil, errSilent
	}
	r, err := parseReading(data, expfmt.ResponseFormat(http.Header{"Content-Type": {contentType}}))
	if err != nil {
		return nil, fmt.Errorf("gives unreadable metrics (%w)", err)
	}
	return r, nil
}

// renewToken gets a token that is good for protected metrics alone. The user's own credentials never go to a pod.
func (c *Client) renewToken(ctx context.Context, pods []component) error {
	for _, pod := range pods {
		if pod.reader == "" || c.now().Before(c.token.renewAt) {
			continue
		}
		issued, err := c.kube.CoreV1().ServiceAccounts(c.SystemNamespace).CreateToken(ctx, pod.reader, &authenticationv1.TokenRequest{
			Spec: authenticationv1.TokenRequestSpec{Audiences: []string{auth.Audience}, ExpirationSeconds: new(int64(tokenLife.Seconds()))},
		}, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("getting a token for protected metrics: %w", err)
		}
		c.token = token{issued.Status.Token, c.now().Add(tokenLife / 2)}
	}
	return nil
}

// askAgents has an answer for each of the nodes, unless it fails.
func (c *Client) askAgents(ctx context.Context, components []component, nodes, metrics []string) (map[string]answer, error) {
	agents, _ := agentsByNode(components)
	found := make(map[string]answer, len(nodes))
	var asked []component
	for _, node := range nodes {
		if agent, ok := agents[node]; ok {
			asked = append(asked, agent)
		} else {
			found[node] = answer{err: fmt.Errorf("has no pod in %s", c.SystemNamespace)}
		}
	}
	answers, err := c.scrapeAll(ctx, asked, metrics)
	if err != nil {
		return nil, err
	}
	for i, agent := range asked {
		found[agent.node] = answers[i]
	}
	return found, nil
}
