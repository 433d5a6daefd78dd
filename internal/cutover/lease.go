package cutover

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"fluxmigrate/internal/cluster"
)

const (
	leaseSeconds = 15
	renewEvery   = 2 * time.Second
)

// lease keeps two runs apart. It compares no clocks: a Lease is free once it has stood unchanged for its duration.
type lease struct {
	s      *session
	client coordination.LeaseInterface
	holder string

	mutex   sync.Mutex
	renewed time.Time
}

func (l *lease) do(ctx context.Context, verb string, request func() error) error {
	return l.s.Do(ctx, cluster.RequestError{Verb: verb, Resource: "leases.coordination.k8s.io", Namespace: l.s.Namespace, Name: journalName}, request)
}

func (l *lease) read(ctx context.Context) (found *coordinationv1.Lease, err error) {
	err = l.do(ctx, "get", func() (err error) {
		found, err = l.client.Get(ctx, journalName, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: journalName}}, nil
	}
	return found, err
}

func holderOf(l *coordinationv1.Lease) string {
	if l.Spec.HolderIdentity == nil {
		return ""
	}
	return *l.Spec.HolderIdentity
}

func (l *lease) store(ctx context.Context, over *coordinationv1.Lease, holder string) error {
	over.Spec = coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro())}
	if over.ResourceVersion == "" {
		return l.do(ctx, "create", func() error { _, err := l.client.Create(ctx, over, metav1.CreateOptions{}); return err })
	}
	return l.do(ctx, "update", func() error { _, err := l.client.Update(ctx, over, metav1.UpdateOptions{}); return err })
}

func (s *session) newLease() (*lease, error) {
	client, err := coordination.NewForConfig(s.Config())
	if err != nil {
		return nil, err
	}
	return &lease{s: s, client: client.Leases(s.Namespace), holder: s.Holder + " " + rand.Text()[:6]}, nil
}

func (l *lease) acquire(ctx context.Context) error {
	first, err := l.read(ctx)
	if err != nil {
		return err
	}
	busy := func(holder string) error {
		return fmt.Errorf("another run is at work on this cluster (%s); `migrate cutover status` shows how far it is", holder)
	}
	if holderOf(first) != "" && first.Spec.LeaseDurationSeconds != nil {
		duration := time.Duration(*first.Spec.LeaseDurationSeconds) * time.Second
		l.s.say("Waiting up to %s to see whether the run of %s is alive.", duration, holderOf(first))
		for start := time.Now(); time.Since(start) < duration; {
			if err := pause(ctx); err != nil {
				return err
			}
			now, err := l.read(ctx)
			if err != nil {
				return err
			}
			if holderOf(now) == "" {
				first = now
				break
			}
			if now.ResourceVersion != first.ResourceVersion {
				return busy(holderOf(now))
			}
		}
	}
	l.renewed = time.Now()
	err = l.store(ctx, first, l.holder)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return busy("it began a moment ago")
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the namespace %s does not exist; install Flux v2 first, or pass --journal-namespace", l.s.Namespace)
	}
	return err
}

// renew does nothing if the last renewal is younger than age.
func (l *lease) renew(ctx context.Context, age time.Duration, holder string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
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

// lock takes the Lease, allows changes for as long as it is held, and reads the journal.
func (s *session) lock(ctx context.Context) (unlock func(), err error) {
	l, err := s.newLease()
	if err == nil {
		err = l.acquire(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.beforeWrite = func(ctx context.Context) error { return l.renew(ctx, leaseSeconds*time.Second/3, l.holder) }
	held, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-held.Done():
				return
			case <-time.After(renewEvery):
				_ = l.renew(held, 0, l.holder) // The next change finds out.
			}
		}
	})
	unlock = func() {
		cancel()
		renewing.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
		defer cancel()
		_ = l.renew(ctx, 0, "") // Otherwise it expires.
	}
	if err := s.load(ctx); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
