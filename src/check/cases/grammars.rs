//! Cases about what a grammar asks of a loop: masks, retries and tokens of its own.

use super::judging::aligned;
use super::{Batch, Failure, Outcome, Suite};
use crate::table::Table;
use crate::{Draft, Dtype, Finish, Lent, Mask, Request, Status};

impl Suite {
    /// Each source bans one more of the best tokens.
    pub(super) async fn masks_intersect(&mut self) -> Outcome {
        let table = Table::new(Dtype::F32, vec![Vec::from_iter((0..70).map(|id| -id as f32))]);
        let (logits, layout) = (self.buffer(&table.bytes(aligned(&table))), aligned(&table));
        let without = |token: u32| [!(1 << token), u32::MAX];
        let in_buffer = self.buffer(bytemuck::cast_slice(&[without(9), without(0)]));
        let (own, lent) = (|| Request::greedy(0).mask(Mask::Words(without(0).into())), without(1));
        let requests = [
            own(),
            Request::greedy(0).mask(Mask::Row(1)),
            own().draft(Draft::new([]).masks([Mask::Words(without(2).into())])),
            Request::greedy(0)
                .mask(Mask::Row(1).within(&without(2)))
                .draft(Draft::new([]).masks([Mask::Words(without(3).into())])),
        ];
        let lent = [Lent::default().mask(&lent); 4];
        let samples =
            self.run_batch(&Batch::new(&logits, layout, &requests).lent(&lent).masks(&in_buffer, 0, 2)).await?;
        let tokens = Vec::from_iter(samples.iter().filter_map(|sample| sample.token));
        expect!(tokens == [2, 2, 3, 4], "the masks left {tokens:?}");
        Ok(())
    }

    /// Of three equal tokens a grammar rejects the first. With one uniform for both draws, 1 would win two times in three.
    pub(super) async fn retries(&mut self) -> Outcome {
        const COUNT: u32 = 600;
        let table = Table::new(Dtype::F32, vec![vec![0.0; 3]]);
        let (logits, layout) = (self.buffer(&table.bytes(aligned(&table))), aligned(&table));
        let plain = |stream: u32| Request::new(0).seed(8).stream(stream).mirostat_tau(9.0).stop_tokens([0]);
        let (mut pool, mut encoder) = (self.pool(COUNT, 4)?, self.encoder());
        let mut requests = Vec::new();
        for stream in 0..COUNT {
            requests.push(plain(stream).sequence(pool.create(&mut encoder, &[1], &[2])?));
        }
        self.submit_without_waiting(encoder);
        let first = self.run_batch(&Batch::new(&logits, layout, &requests).sequences(&pool)).await?;

        let rejected = Vec::from_iter((0..COUNT).filter(|&stream| first[stream as usize].token == Some(0)));
        let (mut encoder, mut again) = (self.encoder(), Vec::new());
        for &stream in &rejected {
            let request = requests[stream as usize].clone().mask(Mask::allowing([1, 2]));
            request.sequence.map_or(Ok(()), |sequence| pool.take_back(&mut encoder, sequence))?;
            let on_host = Request { sequence: None, ..request.clone().output([2]).attempt(1) };
            again.extend([request, on_host]);
        }
        let twice = again[0].sequence.map(|sequence| pool.take_back(&mut encoder, sequence));
        expect!(matches!(twice, Some(Err(_))), "one draw was taken back twice");
        self.submit_without_waiting(encoder);
        let second = self.run_batch(&Batch::new(&logits, layout, &again).sequences(&pool)).await?;
        expect!(
            second.chunks(2).all(|pair| pair[0] == pair[1]),
            "a sequence kept something of the draw that was taken back"
        );
        let ones = first.iter().chain(second.iter().step_by(2)).filter(|sample| sample.token == Some(1)).count();
        expect!((260..=340).contains(&ones), "token 1 came {ones} times in {COUNT}");
        Ok(())
    }

    pub(super) async fn appended_tokens(&mut self) -> Outcome {
        let table = Table::new(Dtype::F32, vec![Vec::from_iter((0..10).map(|id| id as f32))]);
        let (logits, layout) = (self.buffer(&table.bytes(aligned(&table))), aligned(&table));
        let plain = || Request::greedy(0);
        let cases: [(Request, &[u32], Option<Finish>); 5] = [
            (plain().max_tokens(3), &[1, 2, 3], Some(Finish::Length)),
            (plain().stop_tokens([2]), &[1, 2], Some(Finish::Stop)),
            (plain().stop_sequences([vec![1, 2, 3]]), &[1, 2, 3], Some(Finish::Stop)),
            (plain().stop_sequences([vec![2, 3]]).min_tokens(3), &[1, 2, 3, 4, 5, 9], None),
            (plain().max_tokens(1), &[1], Some(Finish::Length)),
        ];
        let mut pool = self.pool(5, 16)?;
        for (request, output, finish) in cases {
            let mut encoder = self.encoder();
            let sequence = pool.create(&mut encoder, &[2], &[1])?;
            pool.append(&mut encoder, sequence, &[2, 3, 4, 5])?;
            self.encode(&mut encoder, &Batch::new(&logits, layout, &[request.sequence(sequence)]).sequences(&pool))?;
            let read = pool.read(&mut encoder, &[(sequence, 1)], 16)?;
            let got = self.submit(encoder, read).await?.remove(0);
            expect!(
                (got.status, &got.tokens[..], got.finish) == (Status::Ok, output, finish),
                "{output:?} became {got:?}"
            );
        }
        Ok(())
    }
}
