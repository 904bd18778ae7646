use super::{Candidate, List};
use crate::kernel::set_bits;

const OWN: usize = 0;

fn filled<'a>(words: &'a mut [u32], gaps: &[(usize, f32)], drift: &[f32]) -> List<'a> {
    let mut list = List::new(words);
    list.fill(gaps.iter().map(|&(cluster, gap)| Candidate { cluster, gap }), OWN, drift);
    list
}

fn due(list: &List, own: usize, drift: &[f32]) -> Vec<usize> {
    set_bits(list.due(own, drift).into()).map(|place| list.cluster(place)).collect()
}

#[test]
fn a_candidate_is_due_once_both_clusters_have_drifted_by_its_gap() {
    let mut words = [0; 6];
    let list = filled(&mut words, &[(1, 2.0), (2, 4.0)], &[1.0, 5.0, 0.0]);
    assert_eq!(due(&list, OWN, &[2.0, 5.5, 2.5]), []);
    assert_eq!(due(&list, OWN, &[2.0, 6.5, 2.5]), [1]);
    // The unused place never is.
    assert_eq!(due(&list, OWN, &[1e9, 5.0, 0.0]), [1, 2]);
    assert_eq!(list.most_promising(OWN, &[1.0, 5.0, 3.0]).0, 2);
}

#[test]
fn an_offer_updates_a_candidate_or_takes_the_place_of_a_worse_one() {
    let (mut words, drift) = ([0; 4], [0.0; 5]);
    let mut list = filled(&mut words, &[(1, 2.0), (2, 4.0)], &drift);
    for (cluster, gap) in [(3, 5.0), (1, 6.0), (4, 5.0)] {
        list.offer(Candidate { cluster, gap }, OWN, &drift);
    }
    assert_eq!(Vec::from_iter(list.clusters()), [4, 2]);
}

#[test]
fn a_move_lists_the_old_cluster_and_widens_the_other_gaps() {
    let (mut words, drift) = ([0; 4], [3.0, 7.0, 1.0]);
    let mut list = filled(&mut words, &[(1, 0.0), (2, 4.0)], &drift);
    list.follow(OWN, 1, 0.5, &drift);
    let gaps = [0, 1].map(|place| list.get(place, 1, &drift)).map(|c| (c.cluster, c.gap));
    assert_eq!(gaps, [(OWN, 0.5), (2, 4.5)]);
}
