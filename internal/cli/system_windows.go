package cli

import "golang.org/x/sys/windows"

const errConnectionRefused = windows.WSAECONNREFUSED

// enableEscapes makes a console take escape sequences, which older ones cannot.
func enableEscapes(fd int) bool {
	var mode uint32
	console := windows.Handle(fd)
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(
			console, mode|windows.ENABLE_PROCESSED_OUTPUT|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING,
		) == nil
}
