//! What the calls that take many values accept.

/// A value to write, owned or borrowed. For a codec of text that is `&str`, `String` or `&String`.
pub trait Argument<T: ?Sized> {
    /// What the codec encodes.
    fn value(&self) -> &T;
}

/// A key and a value to write: a pair of [`Argument`]s, or a reference to one. The iterators of maps give such pairs.
pub trait EntryArgument<K: ?Sized, V: ?Sized> {
    /// What the codecs encode.
    fn entry(&self) -> (&K, &V);
}

macro_rules! arguments {
    ($([$($generics:tt)*] $from:ty => $to:ty;)+) => {
        $(
            impl<$($generics)*> Argument<$to> for $from {
                fn value(&self) -> &$to {
                    self
                }
            }
        )+
    };
}

arguments! {
    [T: ?Sized] T => T;
    [T: ?Sized] &T => T;
    [T: ?Sized] &&T => T;
    [] String => str;
    [] &String => str;
    [T] Vec<T> => [T];
    [T] &Vec<T> => [T];

}

impl<K: ?Sized, V: ?Sized, A: Argument<K>, B: Argument<V>> EntryArgument<K, V> for (A, B) {
    fn entry(&self) -> (&K, &V) {
        (self.0.value(), self.1.value())
    }
}

impl<K: ?Sized, V: ?Sized, E: EntryArgument<K, V>> EntryArgument<K, V> for &E {
    fn entry(&self) -> (&K, &V) {
        E::entry(self)
    }
}

impl<T, const N: usize> Argument<[T]> for &[T; N] {
    fn value(&self) -> &[T] {
        *self
    }
}
