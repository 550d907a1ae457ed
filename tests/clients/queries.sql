-- Queries that DuckDB answers as we should, over the table of random_sql.py. One to a line.

-- Numbers
select round(f), round(f, 1), round(i), trunc(f), ceil(f), floor(f), sign(f), i / 2, abs(i) // 2, abs(i) % 3 from df order by id
select power(2, i), pow(j, 2), sqrt(abs(f)), ln(abs(f) + 1), log(2, abs(f) + 1), log10(abs(f) + 1), 1e3 * i, - -i, 1 + 2 * i - -j from df order by id
select n - 20, n * 1000000000, -n from (select g, count(*) as n from df group by g) t order by g
select sum(1), sum(case when b then 2000000000 else 0 end), count(null), count(1), max(1), sum(b), coalesce(count(*), 0) - 99 from df
select g, sum(1), sum(2) + count(*), 1 as one from df group by g order by g
select sum(1), sum(i), count(*), min(s), avg(f), median(f) from df where false
select 1 as one, 'a' as a, null as nothing
select id from df where 1 = 1.0 and i is distinct from j order by id
select id from df where (i is not distinct from j) or b order by id

-- Text
select s like 'a_b', s like 'a%b', s like 'a.b', s ilike 't%', s || g, concat(s, g), length(s) - 3, upper(s), trim(s) from df order by id
select strpos(s, 'ü'), position('.' in s), strpos(s, ''), substr(s, strpos(s, 'a') + 1), substr(s, 2, 2), left(s, -1), right(s, 2) from df order by id
select split_part(s, '::', 1), replace(s, '.', '$0'), starts_with(s, 'a') from df order by id

-- Groups
select g, string_agg(s, ',' order by id), array_agg(i order by id desc), first(id order by f desc, id), last(s order by id) filter (where b) from df group by g order by g
select array_agg(distinct j order by j), corr(i, f), covar_samp(i, f), covar_pop(i, f), variance(f) from df
select abs(i) // 4 as i, count(*) from df group by 1 order by 1
select abs(i) // 4 as slot, count(*) from df group by slot order by slot
select ABS(i) + 1, count(*) from df group by abs(i) order by 1
select g, b, sum(i) from df group by all order by all
select g, sum(i) as i from df group by g having i > 0 order by i, g
select g from df group by g order by count(*) desc, g limit 2
select count(*) from df having count(*) > 100
select g, 100.0 * sum(id) / sum(sum(id)) over () from df group by g order by 2 desc, 1
select G, SUM(I) from DF group by G order by G

-- Windows
select sum(i) over () from df
select id, sum(i) over w, avg(f) over (w order by id) from df window w as (partition by g) order by id
select id, quantile_cont(f, 0.9) over (partition by g), count(distinct i) over (partition by g), min(s) over (order by id) from df order by id
select id, count(*) over (order by i range 2 preceding), sum(id) over (order by i desc nulls first range between 1 preceding and 2 following) from df order by id
select id, row_number() over (partition by g order by id desc) as place from df qualify place = 1 order by id limit 2
select lag(id) over (order by id) from df union all select lead(id) over (order by id) from df order by 1

-- Order
select id, -i as i from df order by i, id
select id from df order by f desc, id fetch first 3 rows only
select id from df order by id offset 20
select id, i * 2 as twice from df where twice > 3 order by -twice, id
select distinct on (g) g, id from df order by g, id desc
select distinct g from df order by g limit 2

-- Joins
select * from df a join (select id as j, s as t from df) b using (j) order by id
select j, a.j, b.j, a.id from df a full join (select id as j from df) b using (j) order by all
select * from (select id, i from df) a right join (select id + 5 as id, g from df) b using (id) left join (select id, f from df) c using (id) order by id
select * from (select id, i from df) a natural join (select id, j as i, g from df) b order by id
select a.id, b.id from df a, df b where a.i = b.id and b.f > a.f order by 1, 2
select a.id, b.id from df a join df b on a.f = b.i order by 1, 2
select a.id, b.id from df a left join df b on a.f = b.i order by 1, 2
select a.id, b.id from df a left join df b on a.id >= b.i and a.id < b.i + b.j order by 1, 2
select b.* exclude (s, b) from df a join df b on a.i = b.id order by a.id
select id from df a anti join df b on a.id = b.i order by id
select id from df where exists (select 1 from df where i > 100) or id < 2 order by id
select id from df a where not exists (select * from df where i = a.id) order by id

-- Parts of queries
with t(k, n) as (select g, count(*) from df group by g), u as (select max(n) as most from t) select k from t where n = (select most from u) order by k
with df as (select id from df where b) select * from df order by id
select * from (values (1, 'a'), (2.5, null)) v(x, y) order by x
select i, j from df union all select j, i from df order by 1, 2
select i, j from df union all by name select j, i from df order by 1, 2
select count(*) from (select i from df union all select i from df) t
(select id from df order by id limit 2) union (select id from df order by id desc limit 2) order by id
select g, unnest(ids) as id from (select g, array_agg(id) as ids from df group by g) t order by id
select id, f in (select i from df), i in (select f from df where false), (select i from df where false) from df order by id
select "a.b", "^a$", "x""y" from (select id as "a.b", i as "^a$", j as "x""y" from df) t order by "a.b"
