package store

import "testing"

func TestOlderServer(t *testing.T) {
	for version, want := range map[string]bool{
		"1.99.0": true, "2.9.25": true, "2.11.17": true,
		"2.12.0-RC.1": false, "2.100.0": false, "3.0.0": false, "": false, "dev": false,
	} {
		if got := OlderServer(version, "2.12.4"); got != want {
			t.Errorf("%q: got %v", version, got)
		}
	}
}
