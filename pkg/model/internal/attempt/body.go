package attempt

import (
	"io"
	"net/http"
	"sync/atomic"
)

// ForgetBody is SDK middleware that lets a request's body be collected once it is
// sent. Otherwise net/http holds the prompt and its files until the reply ends.
func ForgetBody(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	reopen := req.GetBody // The transport calls it only while next runs.
	defer func() { reopen = nil }()
	req.Body = lend(req.Body)
	req.GetBody = func() (io.ReadCloser, error) {
		body, err := reopen()
		return lend(body), err
	}
	return next(req)
}

// A loan is a body in memory, which it lets go of when it is closed.
type loan struct{ body atomic.Pointer[io.Reader] }

func lend(body io.Reader) *loan {
	l := &loan{}
	l.body.Store(&body)
	return l
}

func (l *loan) Read(p []byte) (int, error) {
	body := l.body.Load()
	if body == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	return (*body).Read(p)
}

func (l *loan) Close() error {
	l.body.Store(nil)
	return nil
}
