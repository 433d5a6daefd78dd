package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/kube"
)

const (
	leaseSeconds = 15
	renewEvery   = 2 * time.Second
)

// ErrNoNamespace is a Lease that has no place.
var ErrNoNamespace = errors.New("does not exist")

// Lease keeps two runs apart. It compares no clocks: a Lease is free once it has stood unchanged for its duration.
type Lease struct {
	live              *cluster.Live
	client            coordination.LeaseInterface
	namespace, holder string

	// renewing lets one renewal go at a time. Unlike a mutex, it lets a waiter give up while another outlasts an outage.
	renewing *semaphore.Weighted
	renewed  time.Time
}

// NewLease makes no request. holder says who runs the command, and where.
func NewLease(live *cluster.Live, namespace, holder string) (*Lease, error) {
	client, err := coordination.NewForConfig(live.Config())
	if err != nil {
		return nil, err
	}
	return &Lease{
		live: live, client: client.Leases(namespace), namespace: namespace, holder: holder + " " + rand.Text()[:6],
		renewing: semaphore.NewWeighted(1),
	}, nil
}

// Holder says who has the Lease and when they last renewed it, or returns "".
func (l *Lease) Holder(ctx context.Context) (string, error) {
	held, err := l.read(ctx)
	if err != nil || holderOf(held) == "" || held.Spec.RenewTime == nil {
		return "", err
	}
	return fmt.Sprintf("%s, last seen at %s", holderOf(held), held.Spec.RenewTime.UTC().Format(time.RFC3339)), nil
}

// Hold takes the Lease, and renews it until release is called.
func (l *Lease) Hold(ctx context.Context, say func(format string, args ...any)) (release func(), err error) {
	if err := l.acquire(ctx, say); err != nil {
		return nil, err
	}
	held, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		_ = wait.PollUntilContextCancel(held, renewEvery, false, func(held context.Context) (bool, error) {
			_ = l.renew(held, 0, l.holder) // The next change finds out.
			return false, nil
		})
	})
	return func() {
		cancel()
		renewing.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
		defer cancel()
		_ = l.renew(ctx, 0, "") // Otherwise it expires.
	}, nil
}

// Check fails unless the Lease is still this run's, with time left for a change.
func (l *Lease) Check(ctx context.Context) error {
	return l.renew(ctx, leaseSeconds*time.Second/3, l.holder)
}

func (l *Lease) do(ctx context.Context, verb string, request func() error) error {
	what := cluster.RequestError{Verb: verb, Resource: "leases.coordination.k8s.io", Namespace: l.namespace, Name: Name}
	return l.live.Do(ctx, what, request)
}

func (l *Lease) read(ctx context.Context) (found *coordinationv1.Lease, err error) {
	err = l.do(ctx, "get", func() (err error) {
		found, err = l.client.Get(ctx, Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: Name}}, nil
	}
	return found, err
}

func holderOf(l *coordinationv1.Lease) string { return ptr.Deref(l.Spec.HolderIdentity, "") }

func (l *Lease) store(ctx context.Context, over *coordinationv1.Lease, holder string) error {
	now := metav1.NowMicro()
	over.Spec = coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: &now}
	var err error
	if over.ResourceVersion == "" {
		err = l.do(ctx, "create", func() error { _, err := l.client.Create(ctx, over, metav1.CreateOptions{}); return err })
	} else {
		err = l.do(ctx, "update", func() error { _, err := l.client.Update(ctx, over, metav1.UpdateOptions{}); return err })
	}
	// The other write may have been an earlier attempt, whose answer was lost.
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		if found, unread := l.read(ctx); unread != nil || holderOf(found) == holder {
			return unread
		}
	}
	return err
}

func (l *Lease) acquire(ctx context.Context, say func(format string, args ...any)) error {
	first, err := l.read(ctx)
	if err != nil {
		return err
	}
	busy := func(holder string) error {
		return fmt.Errorf("another run is at work on this cluster (%s); `migrate cutover status` shows how far it is", holder)
	}
	if holderOf(first) != "" && first.Spec.LeaseDurationSeconds != nil {
		start, duration := time.Now(), time.Duration(*first.Spec.LeaseDurationSeconds)*time.Second
		say("Waiting up to %s to see whether the run of %s is alive.", duration, holderOf(first))
		err := wait.PollUntilContextCancel(ctx, kube.PollInterval, false, func(ctx context.Context) (free bool, err error) {
			now, err := l.read(ctx)
			switch {
			case err != nil:
				return false, err
			case holderOf(now) == "":
				first = now
				return true, nil
			case now.ResourceVersion != first.ResourceVersion:
				return false, busy(holderOf(now))
			}
			return time.Since(start) >= duration, nil
		})
		if err != nil {
			return err
		}
	}
	l.renewed = time.Now()
	err = l.store(ctx, first, l.holder)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return busy("it began a moment ago")
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return fmt.Errorf("the namespace %s is being deleted; wait until it is gone, or pass another --journal-namespace. "+
			"With either, a rollback needs the run's backup as --from-backup", l.namespace)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the namespace %s %w; install Flux v2 first, or pass --journal-namespace. "+
			"If it went with a hand-over's journal, run `migrate cutover rollback --from-backup FILE`", l.namespace, ErrNoNamespace)
	}
	return err
}

// renew does nothing if the last renewal is younger than age.
func (l *Lease) renew(ctx context.Context, age time.Duration, holder string) error {
	if err := l.renewing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.renewing.Release(1)
	// The wall clock also counts the time that a laptop slept.
	start := time.Now()
	if start.Sub(l.renewed) < age && start.Round(0).Sub(l.renewed.Round(0)) < age {
		return nil
	}
	now, err := l.read(ctx)
	if err != nil {
		return err
	}
	if holderOf(now) != l.holder {
		l.renewed = time.Time{}
		return errors.New("another run has taken over the Lease")
	}
	if err := l.store(ctx, now, holder); err != nil {
		return err
	}
	l.renewed = start
	return nil
}
