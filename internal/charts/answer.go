package charts

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/rules"
)

// State says whether Flux v2 can get a chart from where a release names it.
type State string

// The states.
const (
	Available   State = "available"
	Moved       State = "moved"
	NeedsAccess State = "needs access"
	Gone        State = "gone"
	NotChecked  State = "not checked"
)

// Answer is the state of one chart, or of one of its dependencies.
type Answer struct {
	// Ref names what was asked about. That of a dependency has its repository as the chart writes it.
	Ref Ref
	// ListedIn is the file that lists a dependency. It is "" for a release's own chart.
	ListedIn string
	Reply
	// Retirement is the row of the table that concerns its repository, or nil.
	Retirement *repourl.Retirement
	// FromTable is true if the state rests on that row alone.
	FromTable bool
	// Unsupported is true if source-controller takes no such address, whatever is there.
	Unsupported bool
	// Submodule is the path of one that holds the chart, and that the source does not check out.
	Submodule string
}

// Fails reports whether Flux v2 is known not to get the chart at that address.
func (a Answer) Fails() bool {
	mayRemain := a.FromTable && a.Retirement.Fate == repourl.Pruned
	return (a.State == Gone || a.State == Moved) && !mayRemain
}

// Reply is what became of asking a server.
type Reply struct {
	State State
	// Detail is a clause that holds no secret.
	Detail string
	// MovedTo is the repository that has a Moved chart.
	MovedTo string
	// Asked is false if no request was made.
	Asked bool
	// MayBeHidden is true for a "not found" that a server may also give to someone who lacks access.
	MayBeHidden bool
	// Unpushed is true for a chart that is Gone from its Git repository's revision, and that the checkout has.
	Unpushed bool
	// WithLogin is true if the user's own credentials or certificates were used.
	WithLogin bool
	// ArchiveHost is the host and port on which an index puts the archive, if those are not its own.
	ArchiveHost string
}

var notAsked = Reply{State: NotChecked, Detail: "no server was asked"}

// refusal is an error that says more of a chart than that it was not checked.
type refusal struct{ Reply }

func (r refusal) Error() string { return r.Detail }

func refuse(state State, format string, args ...any) error {
	return refusal{Reply{State: state, Detail: fmt.Sprintf(format, args...)}}
}

// refusalOf reads an HTTP status. asked names what the request was for.
func refusalOf(status int, asked string) error {
	r := Reply{State: NotChecked, Detail: fmt.Sprintf("the server answers %d %s for %s", status, http.StatusText(status), asked)}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		r.State = NeedsAccess
	case http.StatusNotFound, http.StatusGone:
		r.State, r.MayBeHidden = Gone, status == http.StatusNotFound
	}
	return refusal{r}
}

// replyTo never says Gone unless a server did. A name that does not resolve may be one that only the cluster knows.
func replyTo(err error) Reply {
	r := Reply{State: NotChecked}
	refused, isRefusal := errors.AsType[refusal](err)
	failure, isNetwork := errors.AsType[net.Error](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		r.State = Available
	case isRefusal:
		r = refused.Reply
	case isUntrusted:
		r.State, r.Detail = NeedsAccess, "the server's certificate is not trusted"
	case strings.Contains(err.Error(), "tls: certificate required"): // The standard library has no type for this alert.
		r.State, r.Detail = NeedsAccess, "the server wants a client certificate"
	case isNetwork && failure.Timeout():
		r.Detail = "the server does not answer in time"
	default:
		for request := new(url.Error); errors.As(err, &request); {
			err = request.Err // The rest repeats the URL.
		}
		r.Detail, _, _ = strings.Cut(rules.RedactURL(err.Error()), "\n")
	}
	r.Asked = true
	return r
}
