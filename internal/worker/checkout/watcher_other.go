//go:build !linux

package checkout

// watcher has no room here, so every entry's stamp is looked at.
type watcher struct{}

func newWatcher() *watcher                                     { return &watcher{} }
func (*watcher) close()                                        {}
func (*watcher) hasRoom(int64) bool                            { return false }
func (*watcher) add(string, bool, *directory) int32            { return 0 }
func (*watcher) remove(int32)                                  {}
func (*watcher) collect(*Checkout) (map[int32]*directory, int) { return nil, 0 }
func stampsShowEveryWrite(string) bool                         { return true }
