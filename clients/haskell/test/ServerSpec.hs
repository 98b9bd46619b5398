{-# LANGUAGE OverloadedStrings #-}
{-# LANGUAGE TypeApplications #-}

module ServerSpec (spec) where

import Control.Concurrent.Async (mapConcurrently)
import Control.Exception (try)
import qualified Data.ByteString as Bytes
import Data.Complex (Complex ((:+)))
import Data.Foldable (for_)
import Data.Function ((&))
import Data.IORef
import Data.Int (Int16, Int32, Int64, Int8)
import Data.List (sort)
import qualified Data.Map.Strict as Map
import qualified Data.Vector.Storable as Vector
import Data.Word (Word16, Word32, Word64, Word8)
import Expectations
import System.Directory (createFileLink, listDirectory, pathIsSymbolicLink)
import System.FilePath ((</>))
import qualified Tensorwell as T
import Test.Hspec

spec :: Spec
spec = before (T.connect =<< serverUrl) $ do
  describe "ops" ops
  describe "models" models
  describe "dtypes" dtypes
  describe "splits" splits
  describe "calls" calls

made :: T.Client -> T.TensorSpec -> IO T.Tensor
made client wanted = T.orThrow . T.getTensor (T.specName wanted) =<< T.fetch client (T.request [wanted])

elementsOf :: T.Element a => T.Tensor -> IO [a]
elementsOf = fmap Vector.toList . T.orThrow . T.toVector

ops :: SpecWith T.Client
ops = do
  for_ fixed $ \(op, shape, expected) ->
    it ("makes " <> show op) $ \client -> do
      t <- made client (T.tensor "x" op & T.withDType T.Float)
      T.tensorShape t `shouldBe` shape
      elementsOf @Float t `shouldReturn` expected
  for_ drawn $ \(op, expected) ->
    it ("draws torch's numbers for seed 42 from " <> show op) $ \client -> do
      tensors <- T.fetch client (T.request [T.tensor "x" op & T.withDType T.Float]) {T.requestSeed = Just 42}
      floats <- elementsOf @Float =<< T.orThrow (T.getTensor "x" tensors)
      map (round . (* 10000)) floats `shouldBe` (expected :: [Int])
  it "lets the literal choose the dtype" $ \client ->
    traverse (fmap T.tensorDType . made client . T.tensor "x" . T.Full []) [T.Boolean True, 1, 1.0, T.Complex 1]
      `shouldReturn` [T.Bool, T.Int64, T.Float, T.ComplexFloat]
  where
    fixed =
      [ (T.Zeros [2, 0], [2, 0], []),
        (T.Ones [], [], [1]),
        (T.Empty [2], [2], [0, 0]),
        (T.Full [2] 2.5, [2], [2.5, 2.5]),
        (T.Values [1, -2.5] (Just [2, 1]), [2, 1], [1, -2.5]),
        (T.Arange 5 0 (-2) Nothing, [3], [5, 3, 1]),
        (T.linspace 0 1 3, [3], [0, 0.5, 1]),
        (T.EyeWithDiagonal 2 3 0, [2, 3], [1, 0, 0, 0, 1, 0]),
        (T.EyeWithDiagonal 2 3 1, [2, 3], [0, 1, 0, 0, 0, 1]),
        (T.EyeWithDiagonal 2 2 (-1), [2, 2], [0, 0, 1, 0]),
        (T.eye 1, [1, 1], [1]),
        (T.tril [2, 2], [2, 2], [1, 0, 1, 1]),
        (T.triu [2, 2], [2, 2], [1, 1, 0, 1]),
        (T.Triu [2, 2] 1 7, [2, 2], [0, 7, 0, 0])
      ]
    -- What torch gives after manual_seed(42), in ten-thousandths.
    drawn =
      [ (T.rand [2], [8823, 9150]),
        (T.randn [2], [3367, 1288]),
        (T.randint [3] 10, [20000, 70000, 60000]),
        (T.randperm 5, [20000, 40000, 30000, 0, 10000]),
        (T.Rand [1] 0 1 (Just 0), [4963])
      ]

models :: SpecWith T.Client
models = do
  it "draws a hidden tensor but leaves it out of the file" $ \client -> do
    let specs = [T.tensor "skipped" (T.rand [1]) & T.hidden, T.tensor "x" (T.rand [1])]
    tensors <- T.allTensors <$> T.fetch client (T.request specs) {T.requestSeed = Just 42}
    map T.tensorName tensors `shouldBe` ["x"]
    map (round . (* 10000)) . concat <$> traverse (elementsOf @Float) tensors `shouldReturn` [9150 :: Int]
  it "copies a tensor with its dtype and overwrites, and can reshape and cast it" $ \client -> do
    let original = T.tensor "w" (T.arange 4) & T.withDType T.Double & T.withOverwrite 0 1 9 & T.hidden & T.withOverwrite 2 4 (-0.5)
        cast = T.tensor "cast" (T.Copy "w" (Just [2, 2])) & T.withDType T.Float
    tensors <- T.fetch client (T.request [original, T.tensor "same" (T.copy "w"), cast])
    (elementsOf @Double =<< T.orThrow (T.getTensor "same" tensors)) `shouldReturn` [9, 1, -0.5, -0.5]
    map Vector.toList <$> (T.toRows @Float =<< T.getTensor "cast" tensors) `shouldBe` Right [[9, 1], [-0.5, -0.5]]
  it "reads given bytes as little-endian elements" $ \client ->
    (elementsOf @Int16 =<< made client (T.tensor "x" (T.bytes [2] T.Int16 (Bytes.pack [1, 2, 254, 255]))))
      `shouldReturn` [513, -2]
  -- After manual_seed(42), torch's float64 rand gives 0.058, 0.063, 0.124 and 0.053.
  it "draws torch's bools from bernoulli" $ \client ->
    (elementsOf @Bool =<< made client (T.tensor "x" (T.Bernoulli [4] 0.06 (Just 42))))
      `shouldReturn` [True, False, False, True]

dtypes :: SpecWith T.Client
dtypes = do
  it "agrees with the server on every dtype's name, size and carrier" $ \client ->
    for_ [minBound ..] $ \dtype -> do
      let quantize = if T.isQuantized dtype then T.withQuantization 0.5 1 else id
      t <- made client (T.tensor "x" (T.Zeros [3]) & T.withDType dtype & quantize)
      (T.tensorDType t, T.tensorShape t, Bytes.length (T.tensorBytes t)) `shouldBe` (dtype, [3], 3 * T.byteLength dtype)
  it "keeps the ends of every integer type" $ \client -> do
    let ends :: (T.Element a, Bounded a, Integral a, Show a) => a -> Expectation
        ends zero = survive client fromIntegral [minBound, zero, maxBound]
    ends @Word8 0 >> ends @Word16 0 >> ends @Word32 0 >> ends @Word64 0
    ends @Int8 0 >> ends @Int16 0 >> ends @Int32 0 >> ends @Int64 0 >> ends @Int 0
  it "keeps bools" $ \client -> survive client T.Boolean [True, False, True]
  it "keeps NaN, the infinities and -0.0" $ \client ->
    survive client (T.Real . T.Decimal) [0 / 0, 1 / 0, -1 / 0, -0.0, 5.0e-324, 1.7976931348623157e308]
  it "keeps complex numbers of each width" $ \client -> do
    survive client T.Complex [0.1 :+ (-0.0)]
    survive @(Complex Float) client (T.Complex . fmap realToFrac) [1.5 :+ (-2)]
    survive @(Complex T.Half) client (T.Complex . fmap realToFrac) [1.5 :+ (-2)]
  it "sends a large decimal as the integer that it is" $ \client ->
    (elementsOf @Word64 =<< made client (T.tensor "x" (T.Full [] 9223372036854775808.0) & T.withDType T.UInt64))
      `shouldReturn` [9223372036854775808]
  it "dequantises each quantised dtype" $ \client ->
    for_ [T.QInt8, T.QUInt8, T.QInt32] $ \dtype -> do
      t <- made client (T.tensor "x" (T.values [-1, 0.3]) & T.withDType dtype & T.withQuantization 0.25 126)
      T.dequantize t `shouldBe` Right (Vector.fromList [-1, 0.25])

-- | Compared as text, which tells NaN and -0.0 apart.
survive :: (T.Element a, Show a) => T.Client -> (a -> T.Scalar) -> [a] -> Expectation
survive client scalar sent = do
  got <- elementsOf =<< made client (T.tensor "x" (T.values (map scalar sent)) & T.withDType (T.elementDType sent))
  show (got `asTypeOf` sent) `shouldBe` show sent

splits :: SpecWith T.Client
splits = do
  for_ cuts $ \(by, lengths) ->
    it ("gives the parts of " <> show by <> " in order") $ \client -> do
      tensors <- T.fetch client (T.request [T.tensor "w" (T.arange 12) & T.withSplit by 0])
      parts <- traverse (elementsOf @Int) =<< T.orThrow (T.getParts "w" tensors)
      (map length parts, concat parts) `shouldBe` (lengths, [0 .. 11])
  it "gives one shard under the tensor's name" $ \client -> do
    t <- made client (T.tensor "w" (T.Arange 0 8 1 (Just [2, 4])) & T.withShard (T.Sections 2) (-1) 1)
    map Vector.toList <$> T.toRows @Int t `shouldBe` Right [[2, 3], [6, 7]]
  where
    cuts =
      [ (T.Size 1, replicate 12 1),
        (T.Sections 5, [3, 3, 2, 2, 2]),
        (T.Indices [2, 2], [2, 0, 10]),
        (T.Lengths [5, 7], [5, 7]),
        (T.Chunks 5, [3, 3, 3, 3])
      ]

calls :: SpecWith T.Client
calls = do
  it "keeps a 64-bit seed, the generator and the metadata" $ \client -> do
    let notes = Map.singleton "naïve" "\"λ\""
    tensors <- T.fetch client large {T.requestSeed = Just (-1), T.requestRng = T.Portable, T.requestMetadata = notes}
    map (`Map.lookup` T.metadata tensors) ["tensorwell.seed", "tensorwell.rng", "naïve"]
      `shouldBe` map Just ["18446744073709551615", "portable", "\"λ\""]
  it "draws as the named card" $ \client -> do
    let wanted = T.request [T.tensor "x" (T.randint [40962] 1000)]
    tensors <- T.fetch client wanted {T.requestSeed = Just 42, T.requestRng = T.CudaCard "t4"}
    drawn <- T.orThrow (T.toVector @Int64 =<< T.getTensor "x" tensors)
    -- From tests/support/cuda_reference.py. A T4 has 40,960 threads, so a larger card differs here.
    Vector.toList (Vector.drop 40960 drawn) `shouldBe` [771, 995]
  it "saves exactly the file of a plan" $ \client -> withFolder $ \folder -> do
    planned <- T.plan client large
    T.save client planned (folder </> "a")
    bytes <- Bytes.readFile (folder </> "a")
    Bytes.length bytes `shouldBe` T.planSize planned
    (== bytes) <$> downloaded client planned `shouldReturn` True
    header <- T.inspect (folder </> "a")
    [T.PlannedTensor name (Right dtype) shape offset size | T.Entry name dtype shape _ offset size <- T.headerEntries header]
      `shouldBe` T.planTensors planned
  it "refuses a plan whose file the server would not make" $ \client -> do
    planned <- T.plan client large
    T.fetch client planned {T.planETag = "other"} `refusedWith` (409, Just T.FileChanged)
  it "loads what it would fetch, or only some of it" $ \client -> withFolder $ \folder -> do
    T.save client seeded (folder </> "a")
    tensors <- T.fetch client seeded
    T.load (folder </> "a") `shouldReturn` tensors
    T.allTensors <$> T.loadOnly (== "λ") (folder </> "a") `shouldReturn` drop 1 (T.allTensors tensors)
    listDirectory folder `shouldReturn` ["a"]
  it "saves through a symbolic link" $ \client -> withFolder $ \folder -> do
    writeFile (folder </> "a") "old" >> createFileLink "a" (folder </> "link")
    T.save client seeded (folder </> "link")
    pathIsSymbolicLink (folder </> "link") `shouldReturn` True
    length . T.headerEntries <$> T.inspect (folder </> "a") `shouldReturn` 2
  it "reports progress up to the file's size" $ \client -> withFolder $ \folder -> do
    reports <- newIORef []
    T.saveWithProgress client seeded (folder </> "a") (modifyIORef reports . (:))
    size <- T.planSize <$> T.plan client seeded
    seen <- readIORef reports
    take 1 seen `shouldBe` [T.Progress size size]
    map T.progressDone seen `shouldSatisfy` \done -> length done > 1 && reverse done == sort done
  it "serves many threads at once" $ \client ->
    mapConcurrently (\n -> elementsOf @Int =<< made client (T.tensor "x" (T.Full [] (fromIntegral n)))) [1 .. 8 :: Int]
      `shouldReturn` map pure [1 .. 8]
  it "refuses to fetch past the cap" $ \client ->
    T.fetch client (T.request [T.tensor "x" (T.Zeros [2000000000])]) `throwsError` ("OverMemoryCap", "use save")
  it "gives a refusal's code and pointers" $ \client -> do
    Left (T.Refused problem) <- try (made client (T.tensor "x" (T.Full [1] (-1)) & T.withDType T.UInt8))
    (T.problemStatus problem, T.problemCode problem) `shouldBe` (422, Just T.InvalidRequest)
    map T.faultPointer (T.problemFaults problem) `shouldBe` ["/tensors/0/fill_value"]
  it "refuses a device that the server lacks" $ \client ->
    T.plan client large {T.requestDevice = T.CudaIndex 99} `refusedWith` (422, Just T.DeviceUnavailable)
  it "sends JSON text as it is" $ \client -> do
    tensors <- T.fetch client (T.RawJson "{\"tensors\":[{\"name\":\"x\",\"op\":\"full\",\"shape\":[],\"fill_value\":-0.0}]}")
    isNegativeZero <$> (T.toScalar @Float =<< T.getTensor "x" tensors) `shouldBe` Right True
    T.fetch client (T.RawJson "{") `refusedWith` (400, Just T.MalformedJson)
  where
    large = T.request [T.tensor "x" (T.rand [500000]), T.tensor "λ" (T.eye 2)]
    seeded = large {T.requestSeed = Just 7}
