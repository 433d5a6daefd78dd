package charts

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func TestWhatARegistryAnswers(t *testing.T) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	public, private := record(t, store.ServeHTTP), record(t, withLogin(store))
	address := func(server *recorder) string { return strings.Replace(server.URL, "http", "oci", 1) + "/charts" }
	for tag, mediaType := range map[string]string{"1.0.0": chartLayers[0], "1.1.0_b": chartLayers[0], "3.0.0": "text/plain"} {
		image, err := mutate.AppendLayers(empty.Image, static.NewLayer([]byte(packed(t, "1.0.0", nil)), types.MediaType(mediaType)))
		ref, nameErr := name.NewTag(public.Listener.Addr().String() + "/charts/app:" + tag)
		if err != nil || nameErr != nil {
			t.Fatal(err, nameErr)
		}
		if err := remote.Write(ref, image); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, ask(t, address(public), "1.0.0"), NeedsAccess, "only over plain HTTP")
	ask := func(t *testing.T, url, version string) Answer {
		t.Helper()
		ref := packaged(url, version)
		ref.Insecure = true
		return askAll(open(t, "", t.TempDir()), checkout(nil), ref)[0]
	}
	expect(t, ask(t, address(public), "1.0.0"), Available, "")
	expect(t, ask(t, address(public), "1.1.0+b"), Available, "")
	expect(t, ask(t, address(public), "^1"), Available, "the range gives 1.1.0+b")
	expect(t, ask(t, address(public), "2.0.0"), Gone, "404")
	expect(t, ask(t, address(public), "^2"), Gone, "no tag in that range")
	expect(t, ask(t, address(public), "3.0.0"), Gone, "is no chart")
	expect(t, ask(t, address(record(t, status(http.StatusTooManyRequests))), "1.0.0"), NotChecked, "429")
	expect(t, ask(t, address(private), "1.0.0"), NeedsAccess, "401")
	if got := fetched(t, t.TempDir(), address(public), "1.0.0"); got != "templates/v1.0.0.yaml" {
		t.Errorf("the chart is %s", got)
	}

	logins := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, private.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("me:hunter2")))
	for variable, value := range map[string]func(string) string{"HELM_REGISTRY_CONFIG": filepath.Clean, "DOCKER_CONFIG": filepath.Dir} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, value(give(t, "", "config.json", logins)))
			if got := ask(t, address(private), "1.0.0"); got.State != Available || !got.WithLogin {
				t.Errorf("with a login: %+v", got.Reply)
			}
			expect(t, ask(t, address(public), "2.0.0"), Gone, "404")
		})
	}
	if public.count("Authorization") > 0 {
		t.Error("another registry has seen the login")
	}
}
