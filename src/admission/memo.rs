//! Results that took a pod template as a tree, kept by the bytes that they came from. Each run of the operator
//! repeats those bytes, and so does each retry of a write that was refused.

use std::sync::Arc;

use quick_cache::sync::Cache;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

/// Three workloads each for more than a thousand instances.
const ENTRIES: usize = 4096;
const LARGEST_RESULT: usize = 2048;

/// It changes no decision, only its cost. The default keeps nothing.
#[derive(Clone, Default)]
pub struct Memo(Option<Arc<Cache<[u8; 32], String>>>);

impl Memo {
    pub fn new() -> Self {
        Self(Some(Arc::new(Cache::new(ENTRIES))))
    }

    /// `work` may depend on nothing but `inputs`, the first of which names the question.
    pub(super) fn recall<T: Serialize + DeserializeOwned>(
        &self,
        inputs: &[&str],
        work: impl FnOnce() -> T,
    ) -> T {
        let Some(results) = &self.0 else { return work() };
        let add =
            |hash: Sha256, input: &&str| hash.chain_update(input.len().to_le_bytes()).chain_update(input);
        let key: [u8; 32] = inputs.iter().fold(Sha256::new(), add).finalize().into();
        if let Some(known) = results.get(&key).and_then(|text| serde_json::from_str(&text).ok()) {
            return known;
        }
        let result = work();
        // As text, which is a fraction of a tree's size.
        if let Some(text) = serde_json::to_string(&result).ok().filter(|text| text.len() <= LARGEST_RESULT) {
            results.insert(key, text);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_inputs_get_an_earlier_result_and_only_a_small_one() {
        let memo = Memo::new();
        assert_eq!(memo.recall(&["a", "bc"], || 1), 1);
        assert_eq!(memo.recall(&["a", "bc"], || 2), 1);
        assert_eq!(memo.recall(&["ab", "c"], || 3), 3);

        memo.recall(&["large"], || "x".repeat(LARGEST_RESULT));
        assert_eq!(memo.recall(&["large"], String::new), "");
    }
}
