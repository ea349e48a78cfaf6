// Compare measures Runnel beside its peers. It holds the clients and the mock
// provider, and runs each contestant in processes of its own. Run it from the
// repository's root, on Linux. See bench/README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	contestants, workloads   string
	rounds, perWrite, crowd  int
	stretch                  float64
	runnel, config, dir, svg string
	markdown                 bool
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 4 && os.Args[1] == "relay" {
		log.Fatal(http.ListenAndServe(os.Args[2], relay(os.Args[3])))
	}
	var o options
	flag.StringVar(&o.contestants, "contestants", "runnel,langgraph,aisdk,mastra,relay", "who takes part")
	flag.StringVar(&o.workloads, "workloads", "open,short,quiet,burst,paced,crowd", "what they run")
	flag.IntVar(&o.rounds, "rounds", 3, "how often")
	flag.IntVar(&o.crowd, "crowd", 700, "runs in the crowd")
	flag.Float64Var(&o.stretch, "stretch", 1, "multiplies warm-ups, windows and time limits")
	flag.IntVar(&o.perWrite, "per-write", 10, "chunks in each of the provider's writes, when it is flat out")
	flag.StringVar(&o.runnel, "runnel", "bin/runnel", "Runnel's `binary`, or several joined by commas")
	flag.StringVar(&o.config, "config", "", "`YAML` to add to Runnel's config, such as 'nats: {partitions: 4}'")
	flag.StringVar(&o.dir, "dir", "bin/bench", "a `folder` on the disk to measure")
	flag.BoolVar(&o.markdown, "markdown", false, "print the tables as Markdown")
	flag.StringVar(&o.svg, "svg", "", "write a chart to this `file`")
	flag.Parse()

	debug.SetGCPercent(400) // The driver's collections would show as the contestants' delay.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := compare(ctx, o); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, o options) error {
	chosen, err1 := choose(contestants(o), o.contestants, func(c contestant) string { return c.name })
	loads, err2 := choose(workloads(o.crowd), o.workloads, func(w workload) string { return w.name })
	switch {
	case err1 != nil || err2 != nil:
		return errors.Join(err1, err2)
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; join names with commas", flag.Arg(0))
	case o.rounds < 1 || o.crowd < 1 || o.perWrite < 1 || o.stretch < 1:
		return errors.New("-rounds, -crowd, -per-write and -stretch must be at least 1")
	case runtime.GOOS != "linux":
		return errors.New("CPU and memory are read from /proc, which needs Linux")
	}
	if err := os.MkdirAll(o.dir, 0o750); err != nil {
		return err
	}
	p, err := startProvider(o.perWrite)
	if err != nil {
		return err
	}
	defer p.Close()

	r := report{rounds: o.rounds}
	for _, c := range chosen {
		r.entries = append(r.entries, entry{c, map[string][]outcome{}})
	}
	for round := range o.rounds {
		// Each round begins with another contestant, so that drift favours nobody.
		for i := range r.entries {
			fsyncs, err := fsyncTimes(o.dir)
			if err != nil {
				return err
			}
			r.fsyncs = append(r.fsyncs, fsyncs...)
			for rest := loads; len(rest) > 0; {
				if rest, err = r.entries[(i+round)%len(r.entries)].sit(ctx, o, p, rest); err != nil {
					return err
				}
			}
		}
	}

	log.Printf("done in %.0f s\n\n", now().Seconds())

	var failure error
	for _, m := range measures {
		if r.entries[0].outcomes[m.workload] != nil {
			r.measures = append(r.measures, m)
		}
		if slices.ContainsFunc(r.entries, func(e entry) bool { return e.figure(m).failed }) {
			failure = errors.New("some replies did not verify")
		}
	}
	r.write(os.Stdout, o.markdown)
	if o.svg != "" {
		return errors.Join(failure, os.WriteFile(o.svg, r.chart(), 0o644))
	}
	return failure
}

// sit plays workloads on a new server. It stops after one that leaves runs
// behind, since they would weigh on the next, and returns those still to play.
func (e entry) sit(ctx context.Context, o options, p *provider, loads []workload) (rest []workload, err error) {
	s, err := e.start(ctx, o.dir, p.url())
	if err != nil {
		return nil, err
	}
	defer s.stop()
	warm := false
	for i, w := range loads {
		if !warm {
			before := touch
			if warm = w.name != "open"; warm {
				before = warmUp
			}
			if out := before.play(ctx, s, p, o.stretch); out.failed+out.unfinished > 0 {
				return nil, fmt.Errorf("%s, %s: %v\n%s", e.title, before.name, out, s.output())
			}
		}
		s.settle()
		out := w.play(ctx, s, p, o.stretch)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		e.outcomes[w.name] = append(e.outcomes[w.name], out)
		log.Printf("round %d, %s, %s: %v", len(e.outcomes[w.name]), e.title, w.name, out)
		if out.failed > 0 {
			log.Print(s.output())
		}
		if out.failed+out.unfinished > 0 {
			return loads[i+1:], nil
		}
	}
	return nil, nil
}

// choose returns the items that the list names, in their own order.
func choose[T any](all []T, list string, name func(T) string) (chosen []T, err error) {
	var known []string
	wanted := strings.Split(list, ",")
	for _, item := range all {
		known = append(known, name(item))
		if slices.Contains(wanted, name(item)) {
			chosen = append(chosen, item)
		}
	}
	for _, w := range wanted {
		if !slices.Contains(known, w) {
			return nil, fmt.Errorf("%q is not one of %s", w, strings.Join(slices.Compact(known), ", "))
		}
	}
	return chosen, nil
}
