package charts

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// server sends requests for one repository. Only those to the repository's own host and port get its login and its
// client certificate, wherever an index or a redirect leads. net/http alone would pass a login on to other ports and
// to subdomains.
type server struct {
	origin *url.URL
	// login may be nil.
	login       *url.Userinfo
	own, others http.RoundTripper
}

// newServer takes settings for TLS, which may be nil.
func (d *downloads) newServer(origin *url.URL, login *url.Userinfo, settings *tls.Config) *server {
	s := &server{origin: origin, login: login, own: d.newTransport(settings)}
	s.others = s.own
	if settings != nil {
		anonymous := settings.Clone()
		anonymous.Certificates = nil
		s.others = d.newTransport(anonymous)
	}
	return s
}

// isOwn also holds where HTTP leads on to HTTPS at the same host.
func (s *server) isOwn(u *url.URL) bool {
	address := func(u *url.URL) string {
		if u.Scheme == "https" {
			return strings.TrimSuffix(u.Host, ":443")
		}
		return strings.TrimSuffix(u.Host, ":80")
	}
	return strings.EqualFold(address(u), address(s.origin)) && (u.Scheme == s.origin.Scheme || u.Scheme == "https")
}

// RoundTrip implements http.RoundTripper.
func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Referer") // After a redirect it has the first URL, with any token in its query.
	if !s.isOwn(request.URL) {
		return s.others.RoundTrip(request)
	}
	if s.login != nil {
		password, _ := s.login.Password()
		request.SetBasicAuth(s.login.Username(), password)
	}
	return s.own.RoundTrip(request)
}

var busyStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// newTransport gives up on a server that is silent, and asks one that is busy twice more.
func (d *downloads) newTransport(settings *tls.Config) http.RoundTripper {
	direct := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings}
	direct.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: d.patience}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn, d.patience}, nil
	}
	keepRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: direct, CheckRedirect: keepRedirect},
		RetryMax:   2, RetryWaitMin: d.patience / 30, RetryWaitMax: d.patience / 3,
		CheckRetry: func(_ context.Context, response *http.Response, err error) (bool, error) {
			return err == nil && slices.Contains(busyStatuses, response.StatusCode), nil
		},
		Backoff: func(least, most time.Duration, attempt int, response *http.Response) time.Duration {
			return min(retryablehttp.DefaultBackoff(least, most, attempt, response), most) // Retry-After may say an hour.
		},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

// impatientConn fails once nothing has passed for a while. A large download on a slow line goes on.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // It fails only if the read does too.
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(p)
}
