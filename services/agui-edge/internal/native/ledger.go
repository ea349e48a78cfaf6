package native

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/ledger"
	"github.com/runnel-dev/runnel/pkg/api"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// ledgerParams returns the parameters that [ledgerQuery] reads, and more.
func ledgerParams(more ...param) []param {
	return append([]param{
		{"query", "scope", "string", "With tenant, an admin gets the tenant's rows."},
		{"query", "actor", "string", "An admin gets the rows of this subject."},
		{"query", "issuer", "string", "The actor's issuer, if it is not an API key."},
		{"query", "from", "string", "The first day in UTC, such as 2027-01-31."},
		{"query", "to", "string", "The last day."},
		{"query", "agent", "string", "Only this agent's."},
	}, more...)
}

// ledgerQuery reads whose rows a request is for, and of which days.
func ledgerQuery(view ledger.View, params url.Values, actor *pb.Actor) (q ledger.Query, err error) {
	q = ledger.Query{View: view, Tenant: actor.Principal.GetTenant(), Person: actor.Principal}
	switch scope, subject := params.Get("scope"), params.Get("actor"); {
	case scope != "" && scope != "tenant":
		return q, refusal.New(refusal.Invalid, `scope must be "tenant" or left out, not %.32q`, scope)
	case subject == "" && params.Get("issuer") != "":
		return q, refusal.New(refusal.Invalid, "issuer needs an actor")
	case scope == "" && subject == "":
	case !run.Holds(actor, run.AdminRole):
		return q, refusal.New(refusal.Forbidden, "only an admin may name an actor or the tenant; leave both out for your own rows")
	case subject != "":
		q.Person = &pb.Principal{Tenant: q.Tenant, Issuer: params.Get("issuer"), Subject: subject}
	default:
		q.Person = nil
	}
	from, badFrom := dayOf(params, "from")
	to, badTo := dayOf(params, "to")
	if q.From = from; !to.IsZero() {
		if q.Until = to.AddDate(0, 0, 1); to.Before(from) {
			return q, refusal.New(refusal.Invalid, "from must not be later than to")
		}
	}
	return q, cmp.Or(badFrom, badTo)
}

func dayOf(params url.Values, name string) (time.Time, error) {
	text := params.Get(name)
	day, err := time.Parse(time.DateOnly, text)
	if err != nil && text != "" {
		return day, refusal.New(refusal.Invalid, "%s must be a day such as 2027-01-31, not %.32q", name, text)
	}
	return day, nil
}

// matches reports whether a filter lets the value through. An empty one does.
func matches(filter, value string) bool { return filter == "" || filter == value }

// A sheet is how the rows of a view are shown.
type sheet[T any] struct {
	word    func(*pb.LedgerRow) T
	page    func(rows []T, next string) any
	columns []column[T]
}

// serve answers with a page of the query, or exports all of it.
func (s sheet[T]) serve(a server, w http.ResponseWriter, r *http.Request, q ledger.Query) error {
	page, err := pageOf(r)
	if err != nil {
		return err
	}
	if q.Before = page.Before; q.Before != "" {
		day := q.Before[:min(len(q.Before), len(time.DateOnly))]
		if _, err := time.Parse(time.DateOnly, day); err != nil || !strings.Contains(q.Before, "/") {
			return errPageCursor()
		}
	}
	if format := r.URL.Query().Get("format"); format != "" && format != "json" {
		return s.export(a, w, r, q, format)
	}
	rows, next, err := q.Page(r.Context(), a.Runs.Log(), page.Limit)
	if err != nil {
		return err
	}
	edge.WriteJSON(w, http.StatusOK, s.page(s.words(rows), cursorOf(next)))
	return nil
}

func (s sheet[T]) words(rows []*pb.LedgerRow) []T {
	out := make([]T, len(rows))
	for i, row := range rows {
		out[i] = s.word(row)
	}
	return out
}

func (a server) ledgerStatus(w http.ResponseWriter, r *http.Request, actor *pb.Actor) error {
	return a.tellLedger(w, r, actor, http.StatusOK)
}

func (a server) rebuildLedger(w http.ResponseWriter, r *http.Request, actor *pb.Actor) error {
	if !run.Operates(actor) {
		return refusal.New(refusal.Forbidden, "a rebuild spans tenants, so it takes an API key with the role %s", run.OperatorRole)
	}
	if err := a.Runs.RebuildLedger(r.Context()); err != nil {
		return err
	}
	a.Logger.InfoContext(r.Context(), "a rebuild of the ledger was asked for", "tenant", actor.Principal.GetTenant(), "by", actor.Principal.GetSubject())
	return a.tellLedger(w, r, actor, http.StatusAccepted)
}

func (a server) tellLedger(w http.ResponseWriter, r *http.Request, actor *pb.Actor, status int) error {
	if !run.Holds(actor, run.AdminRole) && !run.Operates(actor) {
		return refusal.New(refusal.Forbidden, "only an admin or an operator may see where the ledger stands")
	}
	s, err := ledger.StatusOf(r.Context(), a.Runs.Log())
	if err != nil {
		return err
	}
	edge.WriteJSON(w, status, api.LedgerStatus{Current: s.Current, Rebuilds: s.Rebuilds, RebuildingSince: s.RebuildingSince})
	return nil
}
