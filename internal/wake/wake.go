// Package wake tells a goroutine that there is work, without waiting for it.
package wake

// Signal wakes the reader of a channel that has room for one signal. Signals
// that come before it looks count as one.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
