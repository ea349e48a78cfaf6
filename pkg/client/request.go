package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runnel-dev/runnel/pkg/api"
	"github.com/runnel-dev/runnel/pkg/refusal"
)

const (
	maxProblem = 64 << 10
	// slowUpload is the rate, in bytes a second, that a request's body is given time for.
	slowUpload = 256 << 10
)

type request struct {
	method, path string
	query        string
	body         any
	key          string
}

func get(segments ...string) request { return to(http.MethodGet, segments...) }

// to escapes the segments of a path. Dots are escaped too, since ".." is a good id.
func to(method string, segments ...string) request {
	req := request{method: method}
	for _, s := range segments {
		req.path += "/" + strings.ReplaceAll(url.PathEscape(s), ".", "%2E")
	}
	return req
}

// where adds a query parameter, unless its value is empty.
func (r request) where(name, value string) request {
	if value != "" {
		r.query += "&" + name + "=" + url.QueryEscape(value)
	}
	return r
}

// with gives the request a body, and the key or else a new one.
func (r request) with(body any, key string) request {
	r.body, r.key = body, cmp.Or(key, rand.Text())
	return r
}

// call returns the JSON that answers a request.
func call[T any](ctx context.Context, c *Client, req request) (*T, error) {
	return retry(ctx, c, req, func(res *http.Response) (*T, error) {
		defer res.Body.Close()
		var answer T
		data, err := io.ReadAll(res.Body)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &answer); err != nil {
			return nil, backoff.Permanent(fmt.Errorf("the answer to %s /v1%s is not the API's: %w", req.method, req.path, err))
		}
		return &answer, nil
	})
}

// open returns a successful response, whose body the caller must close.
func (c *Client) open(ctx context.Context, req request) (*http.Response, error) {
	return retry(ctx, c, req, func(res *http.Response) (*http.Response, error) { return res, nil })
}

// remove sends a DELETE, whose answer has no content.
func (c *Client) remove(ctx context.Context, segments ...string) error {
	res, err := c.open(ctx, to(http.MethodDelete, segments...))
	if err != nil {
		return err
	}
	return res.Body.Close()
}

// retry sends the request until take accepts a successful response. If an
// attempt may have taken effect, it never ends by saying that none did.
func retry[T any](ctx context.Context, c *Client, req request, take func(*http.Response) (*T, error)) (*T, error) {
	var body []byte
	if req.body != nil {
		var err error
		if body, err = json.Marshal(req.body, jsontext.AllowInvalidUTF8(true)); err != nil {
			return nil, err
		}
	}
	var doubt error
	answer, err := backoff.Retry(ctx, func() (answer *T, err error) {
		res, err := c.send(ctx, req, body) //nolint:bodyclose // take closes it, or hands it on.
		if err == nil {
			answer, err = take(res)
		}
		if err != nil && !undelivered(err) {
			doubt = err
		}
		return answer, err
	}, backoff.WithBackOff(pauses()), backoff.WithMaxElapsedTime(c.opts.Patience))
	switch {
	case err == nil:
		return answer, nil
	case undelivered(err) && req.method != http.MethodGet:
		return nil, cmp.Or(doubt, err)
	}
	return nil, err
}

func pauses() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 3 * time.Second}
}

func undelivered(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial" || refusal.Is(err, refusal.Unavailable) || refusal.Is(err, refusal.RateLimited)
}

// send makes one attempt. An error that another would not mend is permanent.
func (c *Client) send(ctx context.Context, req request, body []byte) (*http.Response, error) {
	if strings.Contains(req.path+"/", "//") {
		return nil, backoff.Permanent(fmt.Errorf("%s /v1%s: an id is empty", req.method, req.path))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	r, err := http.NewRequestWithContext(ctx, req.method, c.base+req.path, bytes.NewReader(body))
	if err != nil {
		cancel(nil)
		return nil, backoff.Permanent(err)
	}
	r.URL.RawQuery = strings.TrimPrefix(req.query, "&")
	if c.opts.Token != "" {
		r.Header.Set("Authorization", "Bearer "+c.opts.Token)
	}
	if body != nil {
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Idempotency-Key", req.key)
	}
	upload := time.Duration(len(body)) * time.Second / slowUpload
	alarm := time.AfterFunc(c.opts.Silence+upload, func() { cancel(errSilent) })
	res, err := c.opts.HTTP.Do(r)
	if alarm.Stop(); err != nil {
		cancel(nil)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
			err = backoff.Permanent(err)
		}
		return nil, err
	}
	res.Body = watched{res.Body, alarm, c.opts.Silence, cancel}
	if res.StatusCode >= http.StatusMultipleChoices {
		defer res.Body.Close()
		return nil, refused(res)
	}
	return res, nil
}

// refused reads a problem document. A proxy's page gives one without a code.
func refused(res *http.Response) error {
	p := &api.Problem{}
	if json.UnmarshalRead(io.LimitReader(res.Body, maxProblem), p) != nil || p.Code == "" {
		p = &api.Problem{Title: http.StatusText(res.StatusCode), Detail: "the answer is not the API's: check the server's address and any proxy"}
	}
	switch p.Status = res.StatusCode; p.Status {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return p
	}
	return backoff.Permanent(p)
}

var errSilent = errors.New("the server has gone silent")

// A watched body fails a read that brings nothing for too long. The time between
// reads is the caller's own.
type watched struct {
	io.ReadCloser
	alarm   *time.Timer
	silence time.Duration
	cancel  context.CancelCauseFunc
}

func (w watched) Read(p []byte) (int, error) {
	w.alarm.Reset(w.silence)
	defer w.alarm.Stop()
	return w.ReadCloser.Read(p)
}

func (w watched) Close() error {
	defer w.cancel(nil)
	return w.ReadCloser.Close()
}
