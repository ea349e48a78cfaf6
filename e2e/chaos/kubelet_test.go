//go:build chaos && chart

package chaos

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-dev/runnel/internal/proctest"
)

// An object has the fields that these tests read, of whatever kind it is.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     podSpec
		}
		Rules []struct {
			HTTP struct {
				Paths []struct {
					Path    string
					Backend struct{ Service struct{ Name string } }
				}
			}
		}
	}
}

type podSpec struct {
	TerminationGracePeriodSeconds int
	Containers                    []container
	Volumes                       []struct {
		Name      string
		ConfigMap struct{ Name string }
		Secret    struct {
			SecretName string
			Items      []struct{ Key, Path string }
		}
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef     struct{ FieldPath string }
			SecretKeyRef struct {
				Name, Key string
				Optional  bool
			}
		}
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, ReadinessProbe, LivenessProbe probe
}

type probe struct{ HTTPGet struct{ Path, Port string } }

type objects []object

func (all objects) find(t *testing.T, kind, name string) object {
	t.Helper()
	i := slices.IndexFunc(all, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("there is no %s %s", kind, name)
	}
	return all[i]
}

func (all objects) secret(t *testing.T, name, key string) string {
	t.Helper()
	value, err := base64.StdEncoding.DecodeString(all.find(t, "Secret", name).Data[key])
	if err != nil {
		t.Fatal(err)
	}
	return string(value)
}

// A kubelet makes processes of pods. It changes nothing of a container but its
// addresses, which become loopback's, and its mounts, which become folders.
type kubelet struct {
	*site
	objects   objects
	addresses map[string]string // By "pod:port".
}

var (
	// A pod's own address, or another's name under the headless Service.
	podAddress = regexp.MustCompile(`(?:0\.0\.0\.0|([\w-]+)\.runnel-nats\.` + namespace + `\.svc):(\d+)`)
	reference  = regexp.MustCompile(`\$\((\w+)\)`)
)

func (k *kubelet) address(pod string, port any) string {
	key := fmt.Sprint(pod, ":", port)
	if k.addresses[key] == "" {
		k.addresses[key] = proctest.FreeAddr(k.t)
	}
	return k.addresses[key]
}

// pod returns the nth pod of a workload, not yet started. It is ready when its probes say so.
func (k *kubelet) pod(kind, workload string, n int, program string) *proctest.Process {
	spec, name := k.objects.find(k.t, kind, workload).Spec.Template.Spec, fmt.Sprint(workload, "-", n)
	c, root := spec.Containers[0], filepath.Join(k.Dir, name)
	var mounts []string
	for _, m := range c.VolumeMounts {
		mounts = append(mounts, m.MountPath, root+m.MountPath)
	}
	local := func(text string) string {
		return podAddress.ReplaceAllStringFunc(strings.NewReplacer(mounts...).Replace(text), func(address string) string {
			match := podAddress.FindStringSubmatch(address)
			return k.address(cmp.Or(match[1], name), match[2])
		})
	}
	for _, m := range c.VolumeMounts {
		if err := os.MkdirAll(root+m.MountPath, 0o700); err != nil {
			k.t.Fatal(err)
		}
		for file, content := range k.files(spec, m.Name) {
			proctest.Write(k.t, root+m.MountPath, file, local(content))
		}
	}

	p := k.Process(name, "", "", program)
	for _, arg := range c.Args {
		p.Args = append(p.Args, local(arg))
	}
	p.Env = []string{}
	for variable, value := range k.environment(c, name) {
		p.Env = append(p.Env, variable+"="+local(value))
	}
	gate := cmp.Or(c.StartupProbe, c.ReadinessProbe).HTTPGet
	for _, port := range c.Ports {
		if port.Name == gate.Port {
			p.Addr, p.Health = k.address(name, port.ContainerPort), gate.Path
		}
	}
	return p
}

// files returns what a volume starts with.
func (k *kubelet) files(spec podSpec, volume string) map[string]string {
	files := map[string]string{}
	for _, v := range spec.Volumes {
		switch {
		case v.Name != volume:
		case v.ConfigMap.Name != "":
			return k.objects.find(k.t, "ConfigMap", v.ConfigMap.Name).Data
		default:
			for _, item := range v.Secret.Items {
				files[item.Path] = k.objects.secret(k.t, v.Secret.SecretName, item.Key)
			}
		}
	}
	return files
}

func (k *kubelet) environment(c container, pod string) map[string]string {
	env := map[string]string{}
	for _, v := range c.Env {
		switch from := v.ValueFrom.SecretKeyRef; {
		case v.ValueFrom.FieldRef.FieldPath == "metadata.name":
			env[v.Name] = pod
		case from.Name == "":
			env[v.Name] = reference.ReplaceAllStringFunc(v.Value, func(r string) string { return cmp.Or(env[strings.Trim(r, "$()")], r) })
		default:
			if env[v.Name] = k.objects.secret(k.t, from.Name, from.Key); env[v.Name] == "" && !from.Optional {
				k.t.Fatalf("%s needs the key %s of the Secret %s", pod, from.Key, from.Name)
			}
		}
	}
	return env
}
