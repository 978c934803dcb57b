/// A builder method for each field.
macro_rules! setters {
    (optional $($field:ident: $type:ty),* $(,)?) => {
        $(setters!(@one $field, $type, Some);)*
    };
    (lists $($field:ident: $type:ty),* $(,)?) => {
        $(setters!(@one $field, impl IntoIterator<Item = $type>, Vec::from_iter);)*
    };
    (@one $field:ident, $type:ty, $convert:path $(, $constness:tt)?) => {
        #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
        #[must_use]
        pub $($constness)? fn $field(mut self, $field: $type) -> Self {
            self.$field = $convert($field);
            self
        }
    };
    ($($field:ident: $type:ty),* $(,)?) => {
        $(setters!(@one $field, $type, std::convert::identity, const);)*
    };
}
