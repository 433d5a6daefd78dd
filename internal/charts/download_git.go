package charts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5"
	gitconfig "github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"

	"fluxmigrate/internal/charts/repourl"
)

// gitRemote is a Git repository with its refs. It is read with go-git, as source-controller reads it.
type gitRemote struct {
	// url has no login. server is nil for SSH, where the user's agent has the key.
	url       string
	server    *server
	withLogin bool
	refs      []*plumbing.Reference
}

// serverKey finds the server of a request in its context, since go-git has one HTTP client for the whole program.
type serverKey struct{}

type serverInContext struct{}

func (serverInContext) RoundTrip(request *http.Request) (*http.Response, error) {
	if s, ok := request.Context().Value(serverKey{}).(*server); ok && s != nil {
		return s.RoundTrip(request)
	}
	return http.DefaultTransport.RoundTrip(request)
}

var installGitClient = sync.OnceFunc(func() {
	for _, scheme := range []string{"http", "https"} {
		client.InstallProtocol(scheme, githttp.NewClient(&http.Client{Transport: serverInContext{}}))
	}
})

// exchange runs a request of go-git, which does not heed its context while it connects over SSH.
func (d *downloads) exchange(r *gitRemote, run func(context.Context) error) error {
	err := d.request(func(ctx context.Context) error {
		if r.refs == nil { // A list of refs is small.
			limited, cancel := context.WithTimeout(ctx, 2*d.patience)
			defer cancel()
			ctx = limited
		}
		done := make(chan error, 1)
		go func() { done <- run(context.WithValue(ctx, serverKey{}, r.server)) }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	status, isStatus := errors.AsType[*githttp.Err](err)
	switch {
	case err == nil:
		return nil
	case isStatus:
		return refusalOf(status.StatusCode(), "the repository")
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed),
		strings.Contains(err.Error(), "unable to authenticate"):
		return refuse(NeedsAccess, "the server refuses access to the repository")
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return refusal{Reply{State: Gone, Detail: "the server does not find the repository", MayBeHidden: true}}
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return refuse(Gone, "the repository is empty")
	}
	return err
}

// list asks without the login of the user's .netrc first, as Flux v2 has none. It returns a remote even with an error.
func (d *downloads) list(address string) (*gitRemote, error) {
	installGitClient()
	r := &gitRemote{url: strings.TrimSpace(address)}
	endpoint, err := transport.NewEndpoint(r.url)
	if err != nil || !slices.Contains([]string{"http", "https", "ssh"}, endpoint.Protocol) {
		return r, errors.New("it is no http, https or ssh URL")
	}
	if origin, err := url.Parse(r.url); err == nil && endpoint.Protocol != "ssh" {
		login := origin.User
		origin.User = nil
		r.url, r.server = origin.String(), d.newServer(origin, login, nil)
	}
	err = d.listRefs(r)
	login, found := d.credentials.netrc.Login(r.url)
	if reply := replyTo(err); found && !login.IsDefault && (reply.State == NeedsAccess || reply.MayBeHidden) {
		r.server.login, r.withLogin = url.UserPassword(login.Username, login.Password), true
		err = d.listRefs(r)
	}
	return r, err
}

func (d *downloads) listRefs(r *gitRemote) error {
	var refs []*plumbing.Reference
	err := d.exchange(r, func(ctx context.Context) (err error) {
		remote := git.NewRemote(memory.NewStorage(), &gitconfig.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{r.url}})
		refs, err = remote.ListContext(ctx, &git.ListOptions{})
		return err
	})
	if err == nil {
		r.refs = refs
	}
	return err
}

// gitCommit is what a revision stands for. name is "" for a hash, of which only a clone shows whether it exists.
type gitCommit struct {
	*gitRemote
	name plumbing.ReferenceName
	hash string
}

var commitHash = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)

// commit looks a chart's revision up among the remote's refs.
func (d *downloads) commit(ref Ref, asks bool) (gitCommit, Reply) {
	key := repourl.Git(ref.URL)
	if d == nil || ref.URL == "" || strings.Contains(ref.URL+ref.Revision, "$") || (!asks && !d.listings.has(key)) {
		return gitCommit{}, notAsked
	}
	remote, err := d.listings.get(key, func() (*gitRemote, error) { return d.list(ref.URL) })
	var found gitCommit
	if err == nil {
		found, err = remote.resolve(ref.Revision)
	}
	reply := replyTo(err)
	reply.WithLogin = remote.withLogin
	return found, reply
}

func (r *gitRemote) resolve(wanted string) (gitCommit, error) {
	find := func(name string) *plumbing.Reference {
		for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/"} {
			for _, ref := range r.refs {
				if ref.Name().String() == prefix+name && ref.Type() == plumbing.HashReference {
					return ref
				}
			}
		}
		return nil
	}
	name := plumbing.ReferenceName(wanted)
	ref, namesake := find(wanted), find(name.Short())
	switch {
	case ref != nil:
		return gitCommit{r, ref.Name(), ref.Hash().String()}, nil
	case commitHash.MatchString(wanted):
		return gitCommit{r, "", strings.ToLower(wanted)}, nil
	case namesake != nil:
		return gitCommit{}, refuse(Gone, "the repository has %s, and no %s", namesake.Name(), wanted)
	case name == plumbing.HEAD || plumbing.NewBranchReferenceName(wanted).Validate() != nil:
		return gitCommit{}, fmt.Errorf("its revision, %s, is not looked up", wanted)
	}
	return gitCommit{}, refuse(Gone, "the repository has no ref %s", wanted)
}

// clone returns the files of a chart's Git repository at its revision, or nil.
func (d *downloads) clone(ref Ref, asks bool) (*Checkout, Reply) {
	commit, reply := d.commit(ref, asks)
	if reply.State != Available {
		return nil, reply
	}
	key := repourl.Git(ref.URL) + "\n" + commit.hash
	if !asks && !d.clones.has(key) {
		return nil, notAsked
	}
	clone, err := d.clones.get(key, func() (*Checkout, error) { return d.checkout(commit, d.cache.path(key, ".git")) })
	reply = replyTo(err)
	reply.WithLogin = commit.withLogin
	return clone, reply
}

// checkout keeps a commit in a bare repository of its own. The refs have just shown that a named one is still there.
func (d *downloads) checkout(commit gitCommit, dir string) (*Checkout, error) {
	repo, err := git.PlainOpen(dir)
	if err != nil || commit.name == "" {
		repo, err = d.fetchCommit(commit, dir)
	}
	if err != nil {
		return nil, err
	}
	files, err := filesAt(repo, commit.hash)
	if err != nil {
		_ = os.RemoveAll(dir) // The next run fetches it again.
		if commit.name == "" {
			return nil, refuse(Gone, "no branch or tag of the repository has the commit %s", commit.hash)
		}
		return nil, fmt.Errorf("%s cannot be read: %w", commit.name, err)
	}
	clone := NewCheckout(files, ".", func(string) bool { return true })
	clone.isClone = true
	return clone, nil
}

func (d *downloads) fetchCommit(commit gitCommit, dir string) (*git.Repository, error) {
	options := &git.FetchOptions{RefSpecs: []gitconfig.RefSpec{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}, Tags: git.NoTags}
	if commit.name != "" {
		options.RefSpecs, options.Depth = []gitconfig.RefSpec{gitconfig.RefSpec("+" + commit.name + ":refs/heads/chart")}, 1
	}
	// Another run may read the folder, and must never find a part of it.
	partial, err := os.MkdirTemp(string(d.cache), "partial-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(partial)
	repo, err := git.PlainInit(partial, true)
	if err != nil {
		return nil, err
	}
	remote := git.NewRemote(repo.Storer, &gitconfig.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{commit.url}})
	err = d.exchange(commit.gitRemote, func(ctx context.Context) error { return remote.FetchContext(ctx, options) })
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(dir), os.Rename(partial, dir)); err != nil {
		return nil, err
	}
	return git.PlainOpen(dir)
}
