// Package cudnn runs convolutions through the graph API of cuDNN 9.
//
// It is built with the tag gpu. The library is found and opened at run time,
// so building needs neither it nor its headers.
//
// Apart from Load, everything is called inside the Do of the card concerned. cuDNN allows a handle
// one thread at a time, and so it does a plan of some engines. A Handle therefore serves one
// goroutine at a time, while a Plan locks itself and may be run through any handle of its card.
package cudnn
