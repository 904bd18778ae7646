use super::super::SizeLimits;
use super::super::bounds::Bounds;
use super::{Shipment, Shipping};
use crate::nearest::priced::Offer;
use crate::random::Rng;
use crate::runtime::Executor;

#[test]
fn a_shipment_costs_as_little_as_the_best_of_all_labellings() {
    let (rng, executor) = (&mut Rng::new(0, 0), Executor::new(Some(1), None));
    for _ in 0..200 {
        let (k, rows) = (2 + rng.below(2), 4 + rng.below(5));
        let offer = |place: usize| Offer { cluster: (place % k) as u32, distance: rng.uniform() };
        let offers = Vec::from_iter((0..rows * k).map(offer));
        let distance = |row: usize, cluster: usize| offers[row * k + cluster].distance;
        let limits =
            SizeLimits { least: rng.uniform() / k as f64, most: (1.0 + rng.uniform()) / k as f64 };
        let bounds = Bounds::new(limits, k, rows as i64, 1);
        let cost = |labels: &[usize]| (0..rows).map(|row| distance(row, labels[row])).sum::<f64>();
        let labellings = (0..k.pow(rows as u32))
            .map(|code| Vec::from_iter((0..rows as u32).map(|row| code / k.pow(row) % k)));
        let sizes = |labels: &[usize]| {
            Vec::from_iter(
                (0..k).map(|c| labels.iter().filter(|&&label| label == c).count() as i64),
            )
        };
        let least = labellings
            .filter(|labels| bounds.allow(&sizes(labels)))
            .map(|labels| cost(&labels))
            .fold(f64::INFINITY, f64::min);

        let problem =
            Shipping { offers: &offers, weights: &vec![1; rows], fixed: &vec![0; k], bounds };
        let mut shipment = Shipment::new(problem, &vec![0.0; k]);
        assert!(shipment.balance(&executor).unwrap());
        let labels = Vec::from_iter(shipment.assignment.labels.iter().map(|&label| label as usize));
        assert!(bounds.allow(&sizes(&labels)) && (cost(&labels) - least).abs() < 1e-12);
        let prices = shipment.prices();
        for (row, &own) in labels.iter().enumerate() {
            let priced = |cluster: usize| distance(row, cluster) + prices[cluster];
            assert!((0..k).all(|other| priced(own) <= priced(other) + 1e-9));
        }
    }
}
