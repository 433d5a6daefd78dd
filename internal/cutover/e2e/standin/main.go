//go:build e2e

// Standin takes the place of helm-controller 0.31 in the end-to-end tests. It follows that version's source in what a
// hand-over meets. Versions up to 0.36, which are those of Flux 0.41 to 2.1, have the same reconciler.
//
// It differs in these ways. Its Helm is this module's, and not 3.11. It polls where the real one watches, and records no
// events. It fails a HelmRelease that asks for another cluster, an account, tests or the replacement of CRDs.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // The controller that this stands in for serves it.
	sourcev1 "github.com/fluxcd/source-controller/api/v1beta2"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	pollInterval = 250 * time.Millisecond
	// These are the defaults of the real controller.
	workers    = 4
	firstRetry = 750 * time.Millisecond
	lastRetry  = 15 * time.Minute
)

type controller struct {
	client.Client
	requeueDependency time.Duration
}

// schedule says when a HelmRelease is reconciled next.
type schedule struct {
	// Mutex is held during a reconciliation.
	sync.Mutex
	// trigger is what the last reconciliation began with. A change of it starts the next at once.
	trigger string
	due     time.Time
	backoff time.Duration
}

func main() {
	c := &controller{}
	pflag.DurationVar(&c.requeueDependency, "requeue-dependency", 30*time.Second, "how often dependencies are checked")
	pflag.String("metrics-addr", "", "ignored")
	pflag.String("health-addr", "", "ignored")
	pflag.Parse()
	if err := c.connect(); err != nil {
		log.Fatal(err)
	}
	schedules := map[client.ObjectKey]*schedule{}
	var running errgroup.Group
	running.SetLimit(workers)
	for range time.Tick(pollInterval) {
		if err := c.poll(context.Background(), schedules, &running); err != nil {
			log.Print(err)
		}
	}
}

func (c *controller) connect() error {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), helmv2.AddToScheme(scheme), sourcev1.AddToScheme(scheme)); err != nil {
		return err
	}
	config, err := genericclioptions.NewConfigFlags(false).ToRESTConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	c.Client, err = client.New(config, client.Options{Scheme: scheme})
	return err
}

// poll starts each reconciliation that is due.
func (c *controller) poll(ctx context.Context, schedules map[client.ObjectKey]*schedule, running *errgroup.Group) error {
	var releases helmv2.HelmReleaseList
	var charts sourcev1.HelmChartList
	if err := errors.Join(c.List(ctx, &releases), c.List(ctx, &charts)); err != nil {
		return err
	}
	revisions := map[client.ObjectKey]string{}
	for _, chart := range charts.Items {
		if chart.Status.Artifact != nil {
			revisions[client.ObjectKeyFromObject(&chart)] = chart.Status.Artifact.Revision
		}
	}
	for _, hr := range releases.Items {
		key := client.ObjectKeyFromObject(&hr)
		if schedules[key] == nil {
			schedules[key] = &schedule{}
		}
		s := schedules[key]
		if !s.TryLock() {
			continue
		}
		trigger := fmt.Sprintln(hr.UID, hr.Generation, hr.Annotations[requestedAt], revisions[chartKey(&hr)])
		due := trigger != s.trigger || time.Now().After(s.due)
		started := due && running.TryGo(func() error {
			defer s.Unlock()
			s.trigger = trigger
			wait, err := c.reconcile(ctx, key)
			if err == nil {
				s.backoff = 0
			} else {
				log.Printf("%s: %v", key, err)
				s.backoff = min(max(2*s.backoff, firstRetry), lastRetry)
				wait = s.backoff
			}
			s.due = time.Now().Add(wait)
			return nil
		})
		if !started {
			s.Unlock()
		}
	}
	return nil
}
