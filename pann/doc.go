// Package pann trains the Progressive Artificial Neural Network of Zlotin,
// Nehrishnyi and Proseanic, on the processor or on an NVIDIA card.
//
// A p-network has no hidden layer, bias or activation. Each input's range is cut
// into intervals, each interval has one weight per output, and an output is the sum
// of the weights that an example selects. Training moves those weights straight to
// the target, so an epoch costs two additions per input and output. The model is
// additive: it cannot learn how inputs interact.
//
// [Fit] trains a [Network] on [Examples] with given [Settings], and [Tune] chooses the
// settings by cross-validation. A [Model] is a network with the names of its columns
// and classes, which can be saved and applied to tables. [Schema.Split] holds
// out rows of a table, and [Model.Learn] tunes and fits as the command does.
package pann
